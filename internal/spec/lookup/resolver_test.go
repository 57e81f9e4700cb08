package lookup_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin"
	"github.com/google/go-cmp/cmp"

	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/lookup"
	"github.com/policylatch/policylatch/internal/spec/props"
	"github.com/policylatch/policylatch/lockddb"
)

const (
	table   = "ledger"
	managed = "arn:aws:iam::aws:policy/"
	own     = "arn:aws:iam::123456789012:policy/"
)

type properties = map[string]any

type world struct {
	*testing.T
	*awssim.Cloud
	counted int
}

func simulate(t *testing.T, behaviour awssim.Behaviour, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := awssim.New(awssim.Options{Seed: 1, Behaviour: behaviour})
		defer cloud.Close()
		cloud.DynamoDB.CreateTable(table)
		test(&world{T: t, Cloud: cloud})
	})
}

func (w *world) must(_ any, err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// resolve uses a new Resolver each time, as a cold function would.
func (w *world) resolve(ctx context.Context, caller, resourceType string, p properties) (attach.Spec, error) {
	decl, err := props.Parse(resourceType, p, attach.Account{Partition: w.Partition, ID: w.Account})
	if err != nil {
		return attach.Spec{}, err
	}
	cfg := retry.Configure(w.Config(caller))
	dynamo := dynamodb.NewFromConfig(cfg)
	locker, err := lockddb.New(dynamo, lockddb.Config{Table: table})
	if err != nil {
		return attach.Spec{}, err
	}
	return lookup.New(iam.NewFromConfig(cfg), ssoadmin.NewFromConfig(cfg), dynamo, table, locker).Resolve(retry.WithSeed(ctx, caller), decl)
}

func (w *world) spec(resourceType string, p properties) attach.Spec {
	w.Helper()
	spec, err := w.resolve(w.Context(), "test", resourceType, p)
	w.must(nil, err)
	return spec
}

// calls counts the operations since it was last asked.
func (w *world) calls() map[string]int {
	counts, all := map[string]int{}, w.Calls()
	for _, call := range all[w.counted:] {
		counts[call.Operation]++
	}
	w.counted = len(all)
	return counts
}

func (w *world) equal(want, got any) {
	w.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.Errorf("-want +got:\n%s", diff)
	}
}

func (w *world) refused(resourceType string, p properties, property, says string) {
	w.Helper()
	_, err := w.resolve(w.Context(), "test", resourceType, p)
	if fault, ok := errors.AsType[*props.Error](err); !ok || fault.Property != property || !strings.Contains(err.Error(), says) {
		w.Errorf("got %v, want a fault of %s that says %q", err, property, says)
	}
}

func onRole(policies ...string) properties {
	return properties{"RoleName": "app", "PolicyArns": policies}
}

func onSet(set string, policies ...string) properties {
	return properties{"PermissionSetName": set, "PolicyArns": policies}
}

const (
	someSet      = "arn:aws:sso:::permissionSet/ssoins-1111111111111111/ps-2222222222222222"
	someInstance = "arn:aws:sso:::instance/ssoins-1111111111111111"
)

func TestCleanSpellingsCostNoCall(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.equal(attach.Spec{
			Purpose: attach.Attachments, Targets: []attach.Target{{Kind: attach.Role, Name: "app"}},
			Policies:   []attach.Policy{managed + "P", own + "Q"},
			Options:    attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10},
			Attributes: map[string]string{"RoleName": "app"},
		}, w.spec(props.RoleType, onRole(managed+"P", own+"Q")))
		w.equal(attach.Spec{
			Purpose: attach.Boundary, Targets: []attach.Target{{Kind: attach.PermissionSet, Name: someSet}},
			Policies:   []attach.Policy{"arn:aws:iam::*:policy/Q"},
			Options:    attach.Options{IfAlreadyAttached: attach.Keep, MaxRemovals: 10, Provision: true},
			Attributes: map[string]string{"PermissionSetArn": someSet, "InstanceArn": someInstance},
		}, w.spec(props.BoundaryType, properties{"PermissionSetArn": someSet, props.Reference: "Q"}))
		w.equal(map[string]int{}, w.calls())
	})
}

func TestLongListsAreNoAttributes(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		var users []string
		for i := range 200 {
			users = append(users, fmt.Sprint("user", i))
		}
		spec := w.spec(props.PolicyType, properties{"PolicyArn": "SecurityAudit", "Roles": []string{"a", "b"}, "Users": users})
		w.equal(map[string]string{"PolicyArn": managed + "SecurityAudit", "Roles": "a,b", "Groups": ""}, spec.Attributes)
	})
}

func TestUnknownValuesAreNotResolved(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		if spec, err := w.resolve(w.Context(), "test", props.RoleType, properties{"RoleName": "app", "PolicyArns": props.Unknown}); err == nil {
			w.Errorf("got %+v", spec)
		}
	})
}

var lookups = []properties{onSet(someSet, "SecurityAudit"), onSet("Admin")}

func TestAnInterruptionIsNoVerdict(t *testing.T) {
	simulate(t, awssim.Behaviour{Throttle: 1}, func(w *world) {
		for _, p := range lookups {
			ctx, cancel := context.WithTimeout(w.Context(), time.Minute)
			_, err := w.resolve(ctx, "test", props.PermissionSetType, p)
			cancel()
			if !retry.WasInterrupted(err) || !errors.Is(err, context.DeadlineExceeded) || len(props.Errors(err)) > 0 {
				w.Errorf("%v: got %v", p, err)
			}
		}
	})
}

func TestADeniedLookupGivesAWSsReason(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.Intercept(func(call awssim.Call) (fault awssim.Fault) {
			fault.Code = map[string]string{"iam": "AccessDenied", "sso": "AccessDeniedException"}[call.Service]
			return fault
		})
		w.refused(props.PermissionSetType, lookups[0], "PolicyArns", "(AccessDenied")
		w.refused(props.PermissionSetType, lookups[1], "PermissionSetName", "Identity Center switched on")
	})
}

func TestANewerFormatOrAMissingTableIsRefused(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.must(w.SSO.CreatePermissionSet("Admin"))
		w.spec(props.PermissionSetType, onSet("Admin", "SecurityAudit"))
		for _, item := range w.DynamoDB.Items(table) {
			if !strings.HasPrefix(item["pk"].(*types.AttributeValueMemberS).Value, lookup.KeyPrefix) || item["ttl"] == nil {
				w.Errorf("no prefix or no ttl: %v", item)
			}
			item["v"] = &types.AttributeValueMemberN{Value: "4"}
			w.must(w.DynamoDB.Client().PutItem(w.Context(), &dynamodb.PutItemInput{TableName: aws.String(table), Item: item}))
		}
		for _, says := range []string{"upgrade policylatch", `Table "ledger" does not exist`} {
			for _, p := range lookups {
				if _, err := w.resolve(w.Context(), "test", props.PermissionSetType, p); err == nil || !strings.Contains(err.Error(), says) {
					w.Errorf("%v: got %v, want %q", p, err, says)
				}
			}
			w.DynamoDB.DeleteTable(table)
		}
	})
}

func TestWithoutATable(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		arn, err := w.SSO.CreatePermissionSet("Admin")
		w.must(nil, err)
		cfg := retry.Configure(w.Config("operator"))
		r := lookup.New(iam.NewFromConfig(cfg), ssoadmin.NewFromConfig(cfg), dynamodb.NewFromConfig(cfg), table, nil)
		target, err := r.PermissionSet(w.Context(), "admin")
		w.must(nil, err)
		w.equal(arn, target.Name)

		start := time.Now()
		if _, err = r.PermissionSet(w.Context(), "Nobody"); len(props.Errors(err)) != 1 || time.Since(start) > time.Second {
			w.Errorf("got %v after %v", err, time.Since(start))
		}
		decl, err := props.Parse(props.RoleType, onRole("Billing"), attach.Account{Partition: w.Partition, ID: w.Account})
		w.must(nil, err)
		w.must(r.Resolve(w.Context(), decl))
		for _, call := range w.Calls() {
			if call.Service == "dynamodb" {
				w.Errorf("called %v", call)
			}
		}
	})
}
