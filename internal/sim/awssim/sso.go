package awssim

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

const instanceID = "ssoins-7223a1b2c3d4e5f6"

// Grants is what a permission set, or its role in an account, holds. A policy
// is an AWS managed ARN, or a customer managed reference written as its path
// and name, such as "/team/Deploy".
type Grants struct {
	Policies []string // sorted
	Boundary string
}

func (g Grants) clone() Grants { return Grants{slices.Clone(g.Policies), g.Boundary} }

func (g Grants) equal(other Grants) bool {
	return g.Boundary == other.Boundary && slices.Equal(g.Policies, other.Policies)
}

// PermissionSet is the true state of a permission set.
type PermissionSet struct {
	Name, ARN   string
	CreatedDate time.Time
	Grants
	Accounts             map[string]Grants // what each assigned account really has
	Provisionings        int               // how many were started
	AccountProvisionings int               // how many of those named one account
}

// MemberAccount is an account that permission sets can be assigned in.
type MemberAccount struct {
	ID        string
	Policies  []string // its customer managed policies; the Cloud's own account also has those in IAM
	RoleQuota int      // default 25
	Closed    bool
}

type permissionSet struct {
	name, arn, inline                   string
	created, lastWrite, busy, tornAt    time.Time
	grants                              history[Grants]
	roles                               map[string]*setRole // by account
	rolesDeleted                        map[string]uint64   // by account
	assigned                            staleLists          // principals, by account
	accounts                            staleLists          // those with a role, by ProvisioningStatus; "" has all
	deletions                           []deletion
	provisionings, accountProvisionings int
}

func newPermissionSet(name, arn string) *permissionSet {
	return &permissionSet{name: name, arn: arn, created: time.Now(), roles: map[string]*setRole{}, rolesDeleted: map[string]uint64{},
		assigned: staleLists{}, accounts: staleLists{}}
}

// SSO is the Identity Center instance. Its methods act on the true state
// without faults, and take a permission set's ARN or name.
type SSO struct {
	InstanceARN, Region string

	c       *Cloud
	sets    []*permissionSet
	setsIn  staleLists // by account and ProvisioningStatus
	deleted bool
	busy    time.Time
	recent  []time.Time // the calls of the last second

	requests       map[string]*provisioning // by id
	running        []*provisioning          // by when they end
	provisionCalls []time.Time              // when the last three began

	byPrincipal         staleLists                      // each assignment's account and set
	operations          map[string]*assignmentOperation // by id
	operationIDs        staleLists                      // by kind, and by kind and status
	outstanding         []*assignmentOperation          // by when they end
	peakOutstanding     int
	failing             map[string]string // reasons, by account
	assignmentObservers []func(AssignmentChange)
	roleObservers       []func(RoleChange)
}

func newSSO(c *Cloud, region string) *SSO {
	return &SSO{c: c, Region: region, InstanceARN: "arn:" + c.Partition + ":sso:::instance/" + instanceID, requests: map[string]*provisioning{},
		setsIn: staleLists{}, byPrincipal: staleLists{}, operations: map[string]*assignmentOperation{}, operationIDs: staleLists{}, failing: map[string]string{}}
}

func (s *SSO) lock() {
	s.c.mu.Lock()
	s.settle()
}

func (s *SSO) find(id string) (*permissionSet, error) {
	for _, set := range s.sets {
		if set.arn == id || set.name == id {
			return set, nil
		}
	}
	return nil, fail("ResourceNotFoundException", "Could not find PermissionSet with id %s", id)
}

func (s *SSO) with(id string, f func(*permissionSet) error) error {
	s.lock()
	defer s.c.unlock()
	set, err := s.find(id)
	if err != nil {
		return err
	}
	return f(set)
}

// CreatePermissionSet makes an empty permission set and returns its ARN.
func (s *SSO) CreatePermissionSet(name string) (string, error) {
	s.lock()
	defer s.c.unlock()
	if _, err := s.find(name); err == nil {
		return "", fail("ConflictException", "PermissionSet with name %s already exists.", name)
	}
	arn := fmt.Sprintf("arn:%s:sso:::permissionSet/%s/ps-%016x", s.c.Partition, path.Base(s.InstanceARN), s.c.nextID())
	s.sets = append(s.sets, newPermissionSet(name, arn))
	return arn, nil
}

// DeletePermissionSet removes a set, or conflicts if it is still assigned.
func (s *SSO) DeletePermissionSet(caller, id string) error {
	return s.with(id, func(set *permissionSet) error {
		if len(set.roles) > 0 {
			return fail("ConflictException", "Could not delete because PermissionSet has ApplicationProfile associated with it.")
		}
		set.tornAt = time.Now()
		s.sets = slices.DeleteFunc(s.sets, func(other *permissionSet) bool { return other == set })
		return s.edit(caller, set, func(g *Grants) error { *g = Grants{}; return nil })
	})
}

// Get returns a set's true state.
func (s *SSO) Get(id string) (out PermissionSet, ok bool) {
	err := s.with(id, func(set *permissionSet) error {
		out = PermissionSet{set.name, set.arn, set.created, set.grants.now().clone(), map[string]Grants{}, set.provisionings, set.accountProvisionings}
		for account, role := range set.roles {
			out.Accounts[account] = role.grants.clone()
		}
		return nil
	})
	return out, err == nil
}

// PermissionSets returns the name and ARN of every set; Get gives the rest.
func (s *SSO) PermissionSets() (all []PermissionSet) {
	s.lock()
	defer s.c.unlock()
	for _, set := range s.sets {
		all = append(all, PermissionSet{Name: set.name, ARN: set.arn})
	}
	return all
}

// PutAccount sets what Identity Center meets in an account. One that was never seen joins the root.
func (s *SSO) PutAccount(account MemberAccount) {
	s.lock()
	defer s.c.unlock()
	known := s.c.Org.ensure(account.ID)
	known.policies, known.roleQuota = slices.Clone(account.Policies), account.RoleQuota
	if place := known.place.now(); place != nil && account.Closed != s.c.Org.closed(account.ID) {
		s.c.Org.place(account.ID, &OrgAccount{place.ID, place.Name, place.Unit, map[bool]AccountState{false: Active, true: Closed}[account.Closed]})
	}
}

// Assign provisions a set to an account at once. An unknown account is added. If the
// set is new there, an assignment that no list shows keeps it there until Unassign.
func (s *SSO) Assign(id, account string) error {
	return s.with(id, func(set *permissionSet) error {
		s.c.Org.ensure(account)
		if reason := s.obstacle(account, set.grants.now()); reason != "" {
			return fail("ProvisioningFailed", "%s", reason)
		}
		isNew := set.roles[account] == nil
		role := s.putRole("", set, account, set.grants.now(), len(set.grants), time.Now())
		role.held = role.held || isNew
		return nil
	})
}

// DeleteAssignment deletes one of several assignments of a set in an account, which keeps the set.
func (s *SSO) DeleteAssignment(id, account string) error {
	return s.with(id, func(set *permissionSet) error {
		set.deletions = append(set.deletions, deletion{account, time.Now()})
		return nil
	})
}

// Unassign removes a set from an account, as deleting its last assignment there does.
func (s *SSO) Unassign(id, account string) error {
	return s.with(id, func(set *permissionSet) error {
		s.withdraw("", set, account)
		set.deletions = append(set.deletions, deletion{account, time.Now()})
		set.tornAt = time.Now()
		return nil
	})
}

// Busy makes changes to a set conflict for d, as another tool's work would.
// An empty id means the whole instance.
func (s *SSO) Busy(id string, d time.Duration) error {
	if id != "" {
		return s.with(id, func(set *permissionSet) error { set.busy = time.Now().Add(d); return nil })
	}
	s.lock()
	defer s.c.unlock()
	s.busy = time.Now().Add(d)
	return nil
}

// Attach adds a policy (see Grants) to a set, without provisioning.
func (s *SSO) Attach(caller, id, policy string) error {
	return s.with(id, func(set *permissionSet) error { return s.edit(caller, set, s.attach(set, policy)) })
}

// Detach removes a policy from a set, without provisioning.
func (s *SSO) Detach(caller, id, policy string) error {
	return s.with(id, func(set *permissionSet) error { return s.edit(caller, set, s.detach(policy)) })
}

// SetBoundary sets a set's permissions boundary; an empty policy removes it.
func (s *SSO) SetBoundary(caller, id, policy string) error {
	return s.with(id, func(set *permissionSet) error { return s.edit(caller, set, s.setBoundary(policy)) })
}

func (s *SSO) edit(caller string, set *permissionSet, edit func(*Grants) error) error {
	old := set.grants.now()
	g := old.clone()
	if err := edit(&g); err != nil {
		return err
	}
	set.grants.set(g)
	for _, account := range set.accounts[""].now() {
		s.list(set, account, time.Now())
	}
	s.c.report(Change{Kind: PermissionSetKind, Target: set.arn, Caller: caller}, old.Policies, g.Policies, old.Boundary, g.Boundary)
	return nil
}

func isReference(policy string) bool { return strings.HasPrefix(policy, "/") }

func samePolicy(a string) func(string) bool {
	return func(b string) bool { return path.Dir(a) == path.Dir(b) && strings.EqualFold(a, b) }
}

func (s *SSO) resolve(policy string) (string, error) {
	if isReference(policy) {
		return policy, nil
	}
	if !strings.Contains(policy, ":iam::aws:policy/") {
		return "", fail("ValidationException", "%s is not the ARN of an AWS managed policy.", policy)
	}
	if p := s.c.IAM.policy(policy); p != nil && !p.Unattachable && !p.Deprecated {
		return p.ARN, nil
	}
	return "", fail("ResourceNotFoundException", "Policy %s does not exist or is not attachable.", policy)
}

func (s *SSO) attach(set *permissionSet, policy string) func(*Grants) error {
	return func(g *Grants) error {
		policy, err := s.resolve(policy)
		if err != nil {
			return err
		}
		for _, held := range g.Policies {
			clash := s.c.behaviour.ReferenceNameClash && isReference(held) && isReference(policy) && strings.EqualFold(path.Base(held), path.Base(policy))
			switch {
			case held == policy && !isReference(policy): // The misspelling is AWS's.
				return fail("ConflictException", "Permission set with id %s already has a typed link attachment to a manged policy with %s", path.Base(set.arn), policy)
			case clash || samePolicy(held)(policy):
				return errConflict
			}
		}
		if quota := cmp.Or(s.c.behaviour.SetQuota, 25); len(g.Policies) >= quota {
			return fail("ServiceQuotaExceededException", "A permission set holds at most %d managed policies.", quota)
		}
		g.Policies = append(g.Policies, policy)
		slices.Sort(g.Policies)
		return nil
	}
}

func (s *SSO) detach(policy string) func(*Grants) error {
	return func(g *Grants) error {
		if !slices.ContainsFunc(g.Policies, samePolicy(policy)) {
			return fail("ResourceNotFoundException", "Policy %s is not attached to the permission set.", policy)
		}
		g.Policies = slices.DeleteFunc(g.Policies, samePolicy(policy))
		return nil
	}
}

func (s *SSO) setBoundary(policy string) func(*Grants) error {
	return func(g *Grants) (err error) {
		switch {
		case policy != "":
			g.Boundary, err = s.resolve(policy)
		case g.Boundary == "":
			return errNoBoundary
		default:
			g.Boundary = ""
		}
		return err
	}
}

var (
	// This serves "busy", and also a reference that is already attached, for which AWS's words are not known.
	errConflict   = fail("ConflictException", "Conflicting operation occurred on Permission Set.")
	errNoBoundary = fail("ResourceNotFoundException", "PermissionsBoundary not present in the permission set.")
)
