package scenarios

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/world"
)

// inlineDocument has what URL encoding could spoil.
const inlineDocument = `{"Statement":[{"Effect":"Allow","Action":"s3:GetObject","Resource":"arn:aws:s3:::a+b/100% of it/*"}]}`

var inlineDeletion = provider("AllowInlineDeletion", "true")

// withInline deploys a principal whose ForceDetach deletes inline policies, to which another tool then gives two.
func (s *story) withInline() (target, resources) {
	s.t.Helper()
	principal := target{s.target.kind, "governed"}
	template := clearable(principal)
	template["Teardown"] = template["Teardown"].with("DeleteInlinePolicies", true)
	s.deploy("app", template)
	for _, name := range []string{"Scanner", "Backup,EU"} {
		s.must(s.Cloud.IAM.PutInlineDocument(byHand, principal.kind, principal.name, name, strings.ReplaceAll(inlineDocument, ",", ",\n  ")))
	}
	time.Sleep(time.Minute)
	return principal, template
}

func (s *story) hasInline(t target, want int) {
	s.t.Helper()
	if principal, _ := s.Cloud.IAM.Get(t.kind, t.name); len(principal.Inline) != want {
		s.t.Errorf("%s has the inline policies %v, want %d", t.name, principal.Inline, want)
	}
}

// saved reports whether the table's history has the inline policy's document.
func (s *story) saved(name string) bool {
	type entry struct{ Policy, Document string }
	for _, item := range s.Cloud.DynamoDB.Items(world.Table) {
		var stored struct{ Doc struct{ Value string } }
		var entries []entry
		text, _ := json.Marshal(item)
		if json.Unmarshal(text, &stored) == nil && json.Unmarshal([]byte(stored.Doc.Value), &entries) == nil &&
			slices.Contains(entries, entry{"inline/" + name, inlineDocument}) {
			return true
		}
	}
	return false
}

func TestInlinePoliciesAreSavedAndThenDeleted(t *testing.T) {
	tell(t, func(s *story) {
		principal, _ := s.withInline()
		s.attachByHand(principal, ec2)
		s.Cloud.Observe(func(change awssim.Change) {
			if change.Inline && !s.saved(change.Policy) {
				s.t.Errorf("%s was deleted before the history had its document", change.Policy)
			}
		})
		if s.is("a crash") {
			s.strike(1, calls("Delete"+string(principal.kind)+"Policy"), awssim.Fault{KillAfter: true})
		}
		s.destroy("app")
		s.isGone(principal)
	}, rolesAndUsers, inlineDeletion, oneAtATime(cases("no fault", "a crash"), veryStale, manyPages))
}

func TestInlinePoliciesStay(t *testing.T) {
	tell(t, func(s *story) {
		principal, template := s.withInline()
		switch {
		case s.is("once the option is removed"):
			s.deploy("app", clearable(principal))
			s.conflictsOnDelete("app")
		case s.is("once the tag is removed"):
			s.deploy("app", resources{"Principal": principalNamed(principal.kind, principal.name)})
		case s.is("under an exclusive list"):
			// The list shares its round with a ForceDetach, which reads them.
			s.deploy("other", resources{"Only": principal.getsOnly(sns), "Teardown": template["Teardown"].with("RoleName", principal.name)})
		case s.is("once the provider forbids it"):
			s.Setenv("POLICYLATCH_ALLOW_INLINE_DELETION", "false")
			s.says(successReasons(s.deploy("app", resources{"Principal": template["Principal"]})), "AllowInlineDeletion")
		case s.is("if they cannot be read"):
			s.strike(always, calls("GetRolePolicy"), awssim.Fault{Code: "AccessDenied", Status: 403})
			s.deleteFails("app", "could not be read")
		}
		s.hasInline(principal, 2)
	}, inlineDeletion, staleLists, cases("once the option is removed", "once the tag is removed", "under an exclusive list",
		"once the provider forbids it", "if they cannot be read"))
}

func TestDeletingInlinePoliciesNeedsTheProvidersLeave(t *testing.T) {
	tell(t, func(s *story) {
		s.deployFails("app", resources{"Teardown": forceDetachOf(s.target.kind, s.target.name).with("DeleteInlinePolicies", true)},
			"DeleteInlinePolicies", "AllowInlineDeletion")
	})
}
