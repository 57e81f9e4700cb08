package scenarios

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
)

// grant is one policy, or boundary, on one target. A principal's name and the policy are in lower case.
type grant struct {
	target   target
	policy   string
	boundary bool
}

func newGrant(t target, policy string, boundary bool) grant {
	if !t.isSet() {
		t.name = strings.ToLower(t.name)
	}
	return grant{t, strings.ToLower(policy), boundary}
}

func (g grant) String() string {
	return map[bool]string{true: "the boundary "}[g.boundary] + g.policy + " on " + string(g.target.kind) + " " + g.target.name
}

func (g grant) in(state awssim.Grants) bool {
	if g.boundary {
		return strings.EqualFold(state.Boundary, g.policy)
	}
	return slices.ContainsFunc(state.Policies, func(policy string) bool { return strings.EqualFold(policy, g.policy) })
}

// declaration is what one resource asks for, read here so that a fault in the
// handler's parser cannot hide itself.
type declaration struct {
	stacksim.Resource
	targets  []target
	policies []string
}

func (d declaration) is(option, value string) bool {
	text, _ := d.Properties[option].(string)
	return strings.EqualFold(strings.TrimSpace(text), value)
}

func (d declaration) grants() (all []grant) {
	for _, t := range d.targets {
		for _, policy := range d.policies {
			all = append(all, newGrant(t, policy, d.Type == "Custom::PermissionsBoundaryAttachment"))
		}
	}
	return all
}

func (d declaration) covers(t target) bool {
	return slices.ContainsFunc(d.targets, func(own target) bool { return own.kind == t.kind && strings.EqualFold(own.name, t.name) })
}

var customerPrefix = regexp.MustCompile(`^.*:[\d*]*:policy/`)

// excludes reports whether Exclusive lets the resource remove a grant that nobody declares.
func (s *story) excludes(d declaration, g grant) bool {
	if !d.is("Exclusive", "true") || g.boundary {
		return false
	}
	inReach, subject := d.covers(g.target), g.policy
	if d.Type == "Custom::PolicyAttachment" {
		p, _ := s.Cloud.IAM.Get(g.target.kind, g.target.name)
		inReach, subject = len(d.policies) == 1 && strings.EqualFold(d.policies[0], g.policy), p.ARN
	}
	return inReach && !slices.ContainsFunc(texts(d.Properties["Except"]), func(pattern string) bool {
		if strings.HasPrefix(subject, "/") { // A reference has only a path and a name.
			pattern = customerPrefix.ReplaceAllString(pattern, "")
		}
		quoted := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimPrefix(pattern, "/")), `\*`, ".*")
		return regexp.MustCompile(`(?i)(^|[/:])` + quoted + `$`).MatchString(subject)
	})
}

// declarations reads each stack's live resources. A retained resource stays live.
func (s *story) declarations() map[string][]declaration {
	all := map[string][]declaration{}
	for _, stack := range s.Engine.Stacks() {
		s.history.stacks[stack.Name] = true
	}
	for name := range s.history.stacks {
		stack, _ := s.Engine.Stack(name)
		for _, r := range stack.Resources {
			all[name] = append(all[name], s.read(r))
		}
		for _, r := range stack.Abandoned {
			if r.Status == "DELETE_SKIPPED" {
				all[name] = append(all[name], s.read(r))
			}
		}
	}
	return all
}

// lingering reads the resources that are no longer live, but have had no Delete that succeeded.
func (s *story) lingering() (all []declaration) {
	for name := range s.history.stacks {
		stack, _ := s.Engine.Stack(name)
		for _, r := range slices.Concat(stack.Leftovers, stack.Abandoned) {
			if r.Status != "CREATE_FAILED" {
				all = append(all, s.read(r))
			}
		}
	}
	return all
}

func (s *story) read(r stacksim.Resource) declaration {
	d := declaration{Resource: r}
	if !r.Custom || r.PassedOver {
		return d
	}
	values := func(names ...string) (all []string) {
		for _, name := range names {
			all = append(all, texts(r.Properties[name])...)
		}
		return all
	}
	for _, kind := range []awssim.Kind{awssim.Role, awssim.User, awssim.Group} {
		for _, name := range values(string(kind)+"Name", string(kind)+"s") {
			d.targets = append(d.targets, target{kind, nameOf(name)})
		}
	}
	sets := values("PermissionSetArn", "PermissionSetName")
	for _, id := range sets {
		if set, ok := s.findSet(id); ok {
			d.targets = append(d.targets, target{awssim.PermissionSetKind, set})
		}
	}
	for _, policy := range values("PolicyArn", "PolicyArns") {
		d.policies = append(d.policies, s.findPolicy(policy, sets != nil))
	}
	for _, name := range []string{"CustomerManagedPolicyReference", "CustomerManagedPolicyReferences"} {
		d.policies = append(d.policies, references(r.Properties[name])...)
	}
	return d
}

func (s *story) findSet(id string) (string, bool) {
	for _, set := range s.Cloud.SSO.PermissionSets() {
		// The Ref of a native permission set is its instance's ARN, a bar, and its own.
		if strings.EqualFold(set.Name, id) || strings.EqualFold(set.ARN, id[strings.LastIndex(id, "|")+1:]) {
			return set.ARN, true
		}
	}
	return "", false
}

func (s *story) findPolicy(text string, forSet bool) string {
	if !strings.HasPrefix(text, "arn:") {
		suffix, found := "/"+strings.ToLower(strings.TrimPrefix(text, "/")), ""
		for _, p := range s.Cloud.IAM.Policies() {
			if strings.HasSuffix(strings.ToLower(p.ARN), suffix) && (found == "" || strings.EqualFold(p.Path+p.Name, suffix)) {
				found = p.ARN
			}
		}
		if found == "" {
			return suffix
		}
		text = found
	}
	if forSet && !strings.Contains(text, ":aws:policy/") {
		return references(text)[0]
	}
	return text
}

// references spells customer managed references as their path and name.
func references(value any) (all []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			all = append(all, references(item)...)
		}
	case map[string]any:
		for _, name := range references(value["Name"]) {
			directory := path.Join(append([]string{"/"}, texts(value["Path"])...)...)
			if path.Dir(name) == "/" {
				name = path.Join(directory, name)
			}
			all = append(all, name)
		}
	case string:
		for _, text := range texts(value) {
			if _, rest, isARN := strings.Cut(text, ":policy/"); isARN {
				text = rest
			}
			all = append(all, path.Join("/", text))
		}
	}
	return all
}

var beforeARN = regexp.MustCompile(`[\s,]*,\s*arn:`)

// texts reads a string or a list, splitting joined ARNs and dropping blanks.
func texts(value any) (all []string) {
	for _, joined := range cfntemplate.Strings(value) {
		for text := range strings.SplitSeq(beforeARN.ReplaceAllString(joined, "\x00arn:"), "\x00") {
			if text = strings.TrimSpace(text); text != "" {
				all = append(all, text)
			}
		}
	}
	return all
}
