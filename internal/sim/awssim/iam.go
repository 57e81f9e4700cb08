package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Kind is a kind of target.
type Kind string

// The kinds of target.
const (
	Role              Kind = "Role"
	User              Kind = "User"
	Group             Kind = "Group"
	PermissionSetKind Kind = "PermissionSet"
)

// Principal is a role, a user or a group.
type Principal struct {
	Kind       Kind
	Name, Path string
	Tags       map[string]string
	Quota      int // overrides Behaviour.PolicyQuota

	// The simulator sets the rest.
	ARN, ID    string
	CreateDate time.Time
	Policies   []string // ARNs, sorted
	Boundary   string
	Inline     []InlinePolicy
}

// Policy is a managed policy.
type Policy struct {
	Name, Path   string
	Unattachable bool
	Deprecated   bool // see IAM.Deprecate

	// The simulator sets the rest.
	ARN, ID    string
	CreateDate time.Time
}

// IAM is the account's IAM. Its methods act on the true state, without faults.
// A caller argument names who acts, for observers.
type IAM struct {
	c          *Cloud
	principals map[string]history[*Principal]
	policies   map[string]*Policy // by ARN in lower case
	lastWrite  map[string]time.Time
	lost       []Change
}

var (
	namePattern = regexp.MustCompile(`^[\w+=,.@-]+$`)
	pathPattern = regexp.MustCompile(`^/([!-~]+/)?$`)
	policyARN   = regexp.MustCompile(`^arn:[\w-]+:iam::(aws|\d{12}):policy/.+$`)
)

func newIAM(c *Cloud) *IAM {
	s := &IAM{c: c, principals: map[string]history[*Principal]{}, policies: map[string]*Policy{},
		lastWrite: map[string]time.Time{}}
	for i, full := range awsManagedPolicies {
		dir, name := path.Split("/" + full)
		arn := "arn:" + c.Partition + ":iam::aws:policy/" + full
		s.policies[strings.ToLower(arn)] = &Policy{Name: name, Path: dir, ARN: arn, ID: fmt.Sprintf("ANPA%017d", i),
			Unattachable: dir == "/aws-service-role/", CreateDate: c.start.AddDate(-5, 0, 0)}
	}
	return s
}

func principalKey(kind Kind, name string) string { return string(kind) + "/" + strings.ToLower(name) }

func (s *IAM) arn(kind, path, name string) string {
	return "arn:" + s.c.Partition + ":iam::" + s.c.Account + ":" + strings.ToLower(kind) + path + name
}

func checkName(kind Kind, name, path string) error {
	limit := 128
	if kind == Role || kind == User {
		limit = 64
	}
	if len(name) > limit || !namePattern.MatchString(name) || len(path) > 512 || !pathPattern.MatchString(path) {
		return fail("ValidationError", "The name %q or the path %q is invalid.", name, path)
	}
	return nil
}

func noPrincipal(kind Kind, name string) error {
	return fail("NoSuchEntity", "The %s with name %s cannot be found.", strings.ToLower(string(kind)), name)
}

func noPolicy(arn string) error {
	return fail("NoSuchEntity", "Policy %s does not exist or is not attachable.", arn)
}

// Create makes a principal with no policies. A role under /aws-service-role/
// or /aws-reserved/, or named AWSReservedSSO_*, is unmodifiable.
func (s *IAM) Create(p Principal) (Principal, error) {
	s.c.mu.Lock()
	defer s.c.unlock()
	p.Path = cmp.Or(p.Path, "/")
	if err := checkName(p.Kind, p.Name, p.Path); err != nil {
		return Principal{}, err
	}
	if s.current(p.Kind, p.Name) != nil {
		return Principal{}, fail("EntityAlreadyExists", "%s with name %s already exists.", p.Kind, p.Name)
	}
	p.ID = fmt.Sprintf("%s%017X", map[Kind]string{Role: "AROA", User: "AIDA", Group: "AGPA"}[p.Kind], s.c.nextID())
	p.ARN, p.CreateDate = s.arn(string(p.Kind), p.Path, p.Name), time.Now()
	p.Tags, p.Policies, p.Boundary, p.Inline = maps.Clone(p.Tags), nil, "", nil
	s.store(p.Kind, p.Name, &p)
	return *p.clone(), nil
}

func (p *Principal) clone() *Principal {
	q := *p
	q.Tags, q.Policies, q.Inline = maps.Clone(p.Tags), slices.Clone(p.Policies), slices.Clone(p.Inline)
	return &q
}

func (s *IAM) current(kind Kind, name string) *Principal {
	return s.principals[principalKey(kind, name)].now()
}

func (s *IAM) store(kind Kind, name string, p *Principal) {
	h := s.principals[principalKey(kind, name)]
	h.set(p)
	s.principals[principalKey(kind, name)] = h
}

// Get returns a principal's true state.
func (s *IAM) Get(kind Kind, name string) (Principal, bool) {
	s.c.mu.Lock()
	defer s.c.unlock()
	if p := s.current(kind, name); p != nil {
		return *p.clone(), true
	}
	return Principal{}, false
}

// Attached returns the sorted ARNs of the policies that a principal truly has.
func (s *IAM) Attached(kind Kind, name string) []string {
	p, _ := s.Get(kind, name)
	return p.Policies
}

// Principals returns every principal, by kind and name.
func (s *IAM) Principals() (all []Principal) {
	s.c.mu.Lock()
	defer s.c.unlock()
	for _, p := range s.principalsAt(time.Now()) {
		all = append(all, *p.clone())
	}
	return all
}

func (s *IAM) principalsAt(t time.Time) (all []*Principal) {
	for _, key := range slices.Sorted(maps.Keys(s.principals)) {
		if p := s.principals[key].at(t); p != nil {
			all = append(all, p)
		}
	}
	return all
}

// Delete removes a principal, or gives DeleteConflict if it has policies.
func (s *IAM) Delete(caller string, kind Kind, name string) error {
	s.c.mu.Lock()
	defer s.c.unlock()
	p := s.current(kind, name)
	if p == nil {
		return noPrincipal(kind, name)
	}
	if len(p.Policies) > 0 {
		return fail("DeleteConflict", "Cannot delete entity, must detach all policies first.")
	}
	if len(p.Inline) > 0 {
		return fail("DeleteConflict", "Cannot delete entity, must delete policies first.")
	}
	s.c.report(Change{Kind: kind, Target: p.Name, Caller: caller}, nil, nil, p.Boundary, "")
	s.store(kind, name, nil)
	return nil
}

// Rename gives a user or a group another name or path, in place: it keeps its id and its policies.
// An empty newPath keeps the path.
func (s *IAM) Rename(kind Kind, name, newName, newPath string) error {
	s.c.mu.Lock()
	defer s.c.unlock()
	old := s.current(kind, name)
	switch other := s.current(kind, newName); {
	case kind == Role:
		return fail("InvalidInput", "A role cannot be renamed.")
	case old == nil:
		return noPrincipal(kind, name)
	case other != nil && other != old:
		return fail("EntityAlreadyExists", "%s with name %s already exists.", kind, newName)
	}
	p := old.clone()
	p.Name, p.Path = newName, cmp.Or(newPath, p.Path)
	if err := checkName(kind, p.Name, p.Path); err != nil {
		return err
	}
	p.ARN = s.arn(string(kind), p.Path, p.Name)
	s.store(kind, name, nil)
	s.store(kind, newName, p)
	return nil
}

// Deprecate retires an AWS managed policy. It stays where it is attached, but cannot be attached again.
func (s *IAM) Deprecate(arn string) error {
	s.c.mu.Lock()
	defer s.c.unlock()
	policy := s.policy(arn)
	if policy == nil || !policy.awsManaged() {
		return noPolicy(arn)
	}
	policy.Deprecated = true
	return nil
}

// CreatePolicy makes a customer managed policy.
func (s *IAM) CreatePolicy(p Policy) (Policy, error) {
	s.c.SSO.lock() // finished provisionings must not see this change
	defer s.c.unlock()
	p.Path = cmp.Or(p.Path, "/")
	if err := checkName("Policy", p.Name, p.Path); err != nil {
		return Policy{}, err
	}
	for _, other := range s.policies {
		if !other.awsManaged() && strings.EqualFold(other.Name, p.Name) {
			return Policy{}, fail("EntityAlreadyExists", "A policy called %s already exists.", p.Name)
		}
	}
	p.ARN, p.ID, p.CreateDate = s.arn("policy", p.Path, p.Name), fmt.Sprintf("ANPA%017X", s.c.nextID()), time.Now()
	s.policies[strings.ToLower(p.ARN)] = &p
	return p, nil
}

func (p *Policy) awsManaged() bool { return strings.Contains(p.ARN, ":iam::aws:") }

// policy ignores the case of the name, and only of the name.
func (s *IAM) policy(arn string) *Policy {
	p := s.policies[strings.ToLower(arn)]
	if p == nil || !strings.HasPrefix(arn, strings.TrimSuffix(p.ARN, p.Name)) {
		return nil
	}
	return p
}

// Policy returns a managed policy by ARN.
func (s *IAM) Policy(arn string) (Policy, bool) {
	s.c.mu.Lock()
	defer s.c.unlock()
	if p := s.policy(arn); p != nil {
		return *p, true
	}
	return Policy{}, false
}

// DeletePolicy removes a policy, or gives DeleteConflict if it is in use.
func (s *IAM) DeletePolicy(arn string) error {
	s.c.SSO.lock() // finished provisionings must not see this change
	defer s.c.unlock()
	policy := s.policy(arn)
	if policy == nil {
		return noPolicy(arn)
	}
	for _, p := range s.principalsAt(time.Now()) {
		if p.Boundary == policy.ARN || slices.Contains(p.Policies, policy.ARN) {
			return fail("DeleteConflict", "Cannot delete a policy attached to entities.")
		}
	}
	delete(s.policies, strings.ToLower(arn))
	return nil
}
