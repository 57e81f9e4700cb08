package awssim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	ssotypes "github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"
	"github.com/aws/smithy-go"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

// assigner assigns the set Dev, in an organisation with the accounts first and second and the groups sre and qa.
type assigner struct {
	devSet
	ctx     context.Context
	sre, qa string
}

func assigning(t *testing.T, b awssim.Behaviour, f func(*testing.T, *awssim.Cloud, assigner)) {
	simulate(t, b, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		c.Org.Add(awssim.OrgAccount{ID: first})
		c.Org.Add(awssim.OrgAccount{ID: second})
		f(t, c, assigner{newDevSet(t, c, cfg), t.Context(), c.Directory.AddGroup("sre"), c.Directory.AddGroup("qa")})
	})
}

func (a assigner) of(group, account string) awssim.Assignment {
	return awssim.Assignment{Set: *a.arn, Account: account, Kind: awssim.Group, Principal: group}
}

// start begins a creation or a deletion, and returns what reads its status and reason, or the error.
func (a assigner) start(verb, group, account string) (status func() string) {
	in := ssoadmin.CreateAccountAssignmentInput{InstanceArn: a.instance, PermissionSetArn: a.arn, PrincipalType: "GROUP", PrincipalId: &group, TargetType: "AWS_ACCOUNT", TargetId: &account}
	words := func(s *ssotypes.AccountAssignmentOperationStatus) string {
		return strings.TrimSpace(string(s.Status) + " " + aws.ToString(s.FailureReason))
	}
	if verb == "create" {
		out, err := a.CreateAccountAssignment(a.ctx, &in)
		return func() string {
			if err != nil {
				return refusal(err)
			}
			status, err := a.DescribeAccountAssignmentCreationStatus(a.ctx, &ssoadmin.DescribeAccountAssignmentCreationStatusInput{
				InstanceArn: a.instance, AccountAssignmentCreationRequestId: out.AccountAssignmentCreationStatus.RequestId})
			if err != nil {
				return refusal(err)
			}
			return words(status.AccountAssignmentCreationStatus)
		}
	}
	out, err := a.DeleteAccountAssignment(a.ctx, (*ssoadmin.DeleteAccountAssignmentInput)(&in))
	return func() string {
		if err != nil {
			return refusal(err)
		}
		return words(must(a.DescribeAccountAssignmentDeletionStatus(a.ctx, &ssoadmin.DescribeAccountAssignmentDeletionStatusInput{
			InstanceArn: a.instance, AccountAssignmentDeletionRequestId: out.AccountAssignmentDeletionStatus.RequestId})).AccountAssignmentDeletionStatus)
	}
}

func refusal(err error) string {
	api, _ := errors.AsType[smithy.APIError](err)
	return api.ErrorCode() + " " + api.ErrorMessage()
}

func (a assigner) do(verb, group, account string) string {
	status := a.start(verb, group, account)
	time.Sleep(time.Minute)
	return status()
}

func (a assigner) listed(account string) int {
	return len(must(a.ListAccountAssignments(a.ctx, &ssoadmin.ListAccountAssignmentsInput{InstanceArn: a.instance, PermissionSetArn: a.arn, AccountId: &account})).AccountAssignments)
}

func TestARoleLivesFromTheFirstAssignmentToTheLast(t *testing.T) {
	assigning(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		start := time.Now()
		changes := make(chan string, 16)
		c.SSO.ObserveAssignments(func(change awssim.AssignmentChange) {
			changes <- fmt.Sprint(time.Since(start).Round(time.Second), change.Added)
		})
		c.SSO.ObserveRoles(func(change awssim.RoleChange) { changes <- fmt.Sprint("role ", change.Added) })
		same(t, []string{a.do("create", a.sre, first), a.do("create", a.qa, first), a.do("create", a.qa, first)}, "[SUCCEEDED SUCCEEDED SUCCEEDED]")
		role := c.SSO.Role("Dev", first)
		holds(t, role, "AWSReservedSSO_Dev_")
		same(t, a.listed(first), 2)
		holds(t, c.SSO.DeletePermissionSet("hand", "Dev"), "ConflictException")
		same(t, a.do("delete", a.sre, first), "SUCCEEDED")
		same(t, c.SSO.Role("Dev", first), role)
		same(t, c.SSO.Assignments(), []awssim.Assignment{a.of(a.qa, first)})
		same(t, a.do("delete", a.qa, first), "SUCCEEDED")
		holds(t, a.do("delete", a.qa, first), "FAILED Received a 404 status error: EntitlementItem doesn't exist")
		var seen []string
		for len(changes) > 0 {
			seen = append(seen, <-changes)
		}
		same(t, seen, "[role true 3s true 1m3s true 3m3s false 4m3s false role false]")
		same(t, c.SSO.AddAssignment("hand", a.of(a.qa, first)), nil)
		if again := c.SSO.Role("Dev", first); again == role || again == "" {
			t.Errorf("the role was %s, and is now %q", role, again)
		}
	})
}

func TestFifteenOperationsMayBeOutstanding(t *testing.T) {
	assigning(t, awssim.Behaviour{StatusNotFoundFor: time.Second}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		var status func() string
		for i := range awssim.MaxOutstanding {
			status = a.start("create", c.Directory.AddGroup(fmt.Sprint(i)), first)
		}
		holds(t, status(), "ResourceNotFoundException")
		holds(t, a.start("create", a.sre, second)(), "ThrottlingException There are too many requests processing")
		time.Sleep(2 * time.Second)
		same(t, status(), "IN_PROGRESS")
		same(t, len(must(a.ListAccountAssignmentCreationStatus(a.ctx, &ssoadmin.ListAccountAssignmentCreationStatusInput{
			InstanceArn: a.instance, Filter: &ssotypes.OperationStatusFilter{Status: "IN_PROGRESS"}})).AccountAssignmentsCreationStatus), 15)
		time.Sleep(time.Second)
		same(t, status(), "SUCCEEDED")
		same(t, fmt.Sprint(c.SSO.Outstanding()), "0 15")
		same(t, []int{c.Count("sso", "CreateAccountAssignment", "ok"), c.Throttled("sso")}, "[15 1]")
	})
}

func TestWhatConflictsWithAnOperation(t *testing.T) {
	for want, b := range map[string]awssim.Behaviour{
		"[true false false false false]": {}, "[true true false false true]": {SSOConflicts: true},
		"[true true true false false]": {RoleConflicts: true}, "[true true true true false]": {AccountConflicts: true},
	} {
		assigning(t, b, func(t *testing.T, c *awssim.Cloud, a assigner) {
			other := a
			other.arn = new(must(c.SSO.CreatePermissionSet("Other")))
			a.start("create", a.sre, first)
			var got []bool
			for _, answer := range []string{a.start("delete", a.sre, first)(), a.start("create", a.sre, first)(),
				a.start("create", a.qa, first)(), other.start("create", a.qa, first)(), code(a.detach(a.ctx))} {
				got = append(got, strings.HasPrefix(answer, "ConflictException"))
			}
			same(t, got, want)
		})
	}
}

func TestProvisioningsAndOperationsGetInEachOthersWay(t *testing.T) {
	assigning(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		a.do("create", a.sre, first)
		a.start("delete", a.sre, first)
		holds(t, a.provision(a.ctx, "", time.Minute), "FAILED Received a 404 status error")
		c.SetBehaviour(func(b *awssim.Behaviour) { b.SSOConflicts = true })
		a.do("create", a.sre, first)
		a.provision(a.ctx, "", 0)
		same(t, a.do("create", a.sre, second), "ConflictException There is a conflicting operation in process.")
	})
}

func TestACreationMayRefreshAnOutdatedRole(t *testing.T) {
	for refreshes, outdated := range map[bool][]string{false: {first}, true: {}} {
		assigning(t, awssim.Behaviour{CreateRefreshesRole: refreshes}, func(t *testing.T, _ *awssim.Cloud, a assigner) {
			a.do("create", a.sre, first)
			must(a.detach(a.ctx))
			a.do("create", a.qa, first)
			same(t, a.outdated(a.ctx), outdated)
		})
	}
}

func TestWhyAnOperationFails(t *testing.T) {
	const closed, denied, gone = "'" + first + "' is taking longer than usual", "AccessDeniedException", "was not found in directory"
	type change = func(*awssim.Cloud, assigner) error
	closeIt := func(c *awssim.Cloud, _ assigner) error { return c.Org.Close(first) }
	leave := func(c *awssim.Cloud, _ assigner) error { return c.Org.Remove(first) }
	remake := func(c *awssim.Cloud, a assigner) error { _, err := c.Directory.Remake(a.sre); return err }
	nothing := func(*awssim.Cloud, assigner) error { return nil }
	for name, c := range map[string]struct {
		b              awssim.Behaviour
		change         change
		delete, create string
	}{
		"closed":             {awssim.Behaviour{}, closeIt, "SUCCEEDED", closed},
		"closed, refusing":   {awssim.Behaviour{ClosedRefusesDelete: true}, closeIt, closed, closed},
		"departed":           {awssim.Behaviour{}, leave, "SUCCEEDED", denied},
		"departed, refusing": {awssim.Behaviour{DepartedRefusesDelete: true}, leave, denied, denied},
		"departed, late":     {awssim.Behaviour{DepartedRefusesDelete: true, DepartedFailsLate: true}, leave, closed, closed},
		"departed, dropping": {awssim.Behaviour{DepartureDropsAssignments: true}, leave, "EntitlementItem", denied},
		"remade":             {awssim.Behaviour{}, remake, "SUCCEEDED", gone},
		"remade, refusing":   {awssim.Behaviour{GonePrincipalRefusesDelete: true}, remake, gone, gone},
		"not synchronised":   {awssim.Behaviour{DirectorySyncTime: time.Hour}, nothing, "SUCCEEDED", gone},
		"delegated":          {awssim.Behaviour{ManagementAccount: first}, nothing, "explicit deny", "explicit deny"},
		"internal":           {awssim.Behaviour{FailedAssignments: 1}, nothing, awssim.InternalFailure, awssim.InternalFailure},
		"stuck":              {awssim.Behaviour{StuckAssignments: 1}, nothing, "IN_PROGRESS", "IN_PROGRESS"},
		"lasting":            {awssim.Behaviour{}, func(c *awssim.Cloud, _ assigner) error { c.SSO.FailAssignments(first, "Broken"); return nil }, "FAILED Broken", "FAILED Broken"},
		"missing policy": {awssim.Behaviour{}, func(c *awssim.Cloud, _ assigner) error { return c.SSO.Attach("hand", "Dev", "/Rare") },
			"SUCCEEDED", "Not supported policy arn:aws:iam::" + first + ":policy/Rare"},
	} {
		t.Run(name, func(t *testing.T) {
			assigning(t, c.b, func(t *testing.T, cloud *awssim.Cloud, a assigner) {
				same(t, errors.Join(cloud.SSO.AddAssignment("hand", a.of(a.sre, first)), c.change(cloud, a)), nil)
				holds(t, a.do("delete", a.sre, first), c.delete)
				holds(t, a.do("create", a.sre, first), c.create)
				same(t, cloud.SSO.Assigned(a.of(a.sre, first)), c.delete != "SUCCEEDED" && c.delete != "EntitlementItem")
			})
		})
	}
}

func TestASetHoldsAHundredGroupsInAnAccount(t *testing.T) {
	assigning(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		for i := range 99 {
			same(t, c.SSO.AddAssignment("hand", a.of(c.Directory.AddGroup(fmt.Sprint(i)), first)), nil)
		}
		same(t, a.start("create", a.sre, first)(), "IN_PROGRESS")
		holds(t, a.do("create", a.qa, first), "ServiceQuotaExceededException")
	})
}

func TestAListOfAssignmentsCanBeStale(t *testing.T) {
	assigning(t, awssim.Behaviour{StaleFor: 10 * time.Second}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		same(t, errors.Join(c.SSO.AddAssignment("hand", a.of(a.sre, first)), c.SSO.AddAssignment("hand", a.of(a.qa, first))), nil)
		time.Sleep(time.Minute)
		same(t, c.SSO.RemoveAssignment("hand", a.of(a.sre, first)), nil)
		lengths := map[int]bool{}
		for range 20 {
			lengths[a.listed(first)] = true
		}
		same(t, lengths, "map[1:true 2:true]")
		time.Sleep(10 * time.Second)
		same(t, a.listed(first), 1)
	})
}

func TestTheManagementAccountsRoleIsMadeWithTheCallersPermissions(t *testing.T) {
	const own = "123456789012"
	assigning(t, awssim.Behaviour{ManagementAccount: own}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		asFunction(t, c, `"NotAction":"iam:DeleteRole"`, func(ctx context.Context, cfg aws.Config) {
			a.devSet, a.ctx = a.as(cfg), ctx
			same(t, a.do("create", a.sre, own), "SUCCEEDED")
			holds(t, a.do("delete", a.sre, own), "not authorized to perform: iam:DeleteRole")
		})
	})
}

func TestAnOperationIsAuthorisedByItsAccount(t *testing.T) {
	assigning(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, a assigner) {
		asFunction(t, c, `"Effect":"Deny","Action":"sso:*","Resource":"arn:aws:sso:::account/`+second+`"`, func(ctx context.Context, cfg aws.Config) {
			a.devSet, a.ctx = a.as(cfg), ctx
			same(t, a.do("create", a.sre, first), "SUCCEEDED")
			holds(t, a.do("create", a.sre, second), "AccessDeniedException")
		})
	})
}

// BenchmarkAnAssignment shows that an operation costs the same in a small organisation and a large one.
func BenchmarkAnAssignment(b *testing.B) {
	for _, accounts := range []int{120, 1850} {
		b.Run(fmt.Sprint(accounts), func(b *testing.B) {
			c := awssim.New(awssim.Options{Behaviour: awssim.Behaviour{Latency: 1, AssignmentTime: 1}})
			defer c.Close()
			a := assigner{devSet{ssoadmin.NewFromConfig(c.Config("test")), &c.SSO.InstanceARN, new(must(c.SSO.CreatePermissionSet("Dev")))}, b.Context(), c.Directory.AddGroup("sre"), ""}
			for range 6 {
				group := c.Directory.AddGroup("other")
				for i := range accounts {
					_ = c.SSO.AddAssignment("hand", a.of(group, fmt.Sprintf("%012d", i)))
				}
			}
			c.Org.Add(awssim.OrgAccount{ID: first})
			for b.Loop() {
				if a.start("create", a.sre, first)() != "SUCCEEDED" || a.listed(first) != 1 || a.start("delete", a.sre, first)() != "SUCCEEDED" {
					b.Fatal("an operation failed")
				}
			}
		})
	}
}
