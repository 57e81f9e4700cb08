package selftest

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/policylatch/policylatch/internal/aws/assignments"
	"github.com/policylatch/policylatch/internal/aws/retry"
	"github.com/policylatch/policylatch/internal/core/assign"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/engine/provider"
	"github.com/policylatch/policylatch/internal/spec/props"
)

var (
	repeatedCreate = &question{"assignment-repeat", "Can an assignment that exists be created again?", map[string]string{
		"succeeds": "Yes.",
		"refused":  "No. policylatch repeats creates, so a deploy over an existing assignment may fail. Please report this.",
	}}
	overlappingOperations = &question{"assignment-conflict", "Is a create accepted while the same assignment is being deleted?", map[string]string{
		"conflict": "No, so neither can overtake the other.",
		"accepted": "Yes, and the assignment was there afterwards.",
		"lost":     "Yes, and the delete overtook it. policylatch relies on that not happening. Please report this.",
	}}
	operationTime = &question{"assignment-operations", "How long does an operation take?", map[string]string{
		"seconds":       "Each ended within a minute, as policylatch assumes.",
		"over-a-minute": "One took longer than the minute that policylatch assumes. Please report this.",
	}}
	assignmentQuestions = []*question{repeatedCreate, overlappingOperations, operationTime}
)

// assigning is the group and the account that the user gave.
type assigning struct {
	client               assignments.Adapter
	group                attach.Assignee
	account, accountName string
}

// prepareAssigning resolves the names, and checks that the install may make the assignment.
func (p *Plan) prepareAssigning(ctx context.Context, cfg aws.Config, setName string) error {
	install, err := provider.New(cfg, p.install.Getenv)
	if err != nil {
		return err
	}
	tree, err := install.Organization.Tree(ctx)
	if err != nil {
		return err
	}
	ids := tree.FindAccounts(p.options.Account)
	if len(ids) != 1 || tree.Accounts[ids[0]].Inactive {
		return fmt.Errorf("--account is %q; give the name or id of one active account of the organization", p.options.Account)
	}
	a := &assigning{install.Assignments, attach.Assignee{Kind: attach.Group, Name: p.options.Group}, ids[0], tree.Accounts[ids[0]].Name}
	if props.IsAssigneeID(p.options.Group) {
		a.group.ID = p.options.Group
		a.group.Name, _, err = install.Directory.Name(ctx, p.identityStore, a.group)
	} else {
		a.group.ID, err = install.Directory.ID(ctx, p.identityStore, attach.Group, a.group.Name)
	}
	switch p.assigning = a; {
	case err != nil:
		return err
	case a.group.ID == "" || a.group.Name == "":
		return fmt.Errorf("--group is %q, and Identity Center has no such group; give its name or its id", p.options.Group)
	case !install.Limits.Assignments.Allows(setName, a.group, tree.Places(a.account)):
		return fmt.Errorf("AllowedAssignments does not cover a new set for %s in account %s; choose a group and an account that an entry allows any set for, "+
			"or add %s*:%[1]s:%[2]s for this run, which lets whoever can create such a set assign it there", a.group, a.account, prefix)
	}
	return nil
}

// withoutNames keeps the group's and the account's names out of the report. a may be nil.
func (a *assigning) withoutNames(text string) string {
	if a == nil {
		return text
	}
	return strings.NewReplacer(strconv.Quote(a.group.Name), "<group>", a.group.String(), "<group>", strconv.Quote(a.accountName), "<account>").Replace(text)
}

// assignAGroup has two stacks declare one assignment, and deletes the one that made it.
func assignAGroup(s *storyRun) {
	a := s.plan.assigning
	rule := resources{"Rule": {Type: props.AssignmentType, Properties: object{
		"ServiceToken": s.plan.install.ARN, "ServiceTimeout": serviceTimeout,
		"PermissionSets": []string{s.targets[0].id}, "Groups": []string{a.group.ID}, "Accounts": []string{a.account},
	}}}
	s.deploy(first, rule)
	s.expectAssigned("after the creation", true)
	s.deploy(twin, rule)
	s.delete(first)
	s.expectAssigned("after one of two stacks that declare it was deleted", true)
	// The twin still claims the assignment, so the clean-up deletes it wherever these stop.
	s.probeOperations()
	s.delete(twin)
	s.expectAssigned("after the last delete", false)
}

func (s *storyRun) set() attach.Target {
	return attach.Target{Kind: attach.PermissionSet, Name: s.targets[0].id}
}

func (s *storyRun) watchAssigned(when string, want bool) string {
	return s.watch(when, func() (string, error) {
		listed, err := s.plan.assigning.client.List(s.ctx, s.set(), s.plan.assigning.account)
		if s.plan.assigning.group.In(listed) == want {
			return "", err
		}
		return map[bool]string{true: "the assignment is missing", false: "the assignment still exists"}[want], err
	})
}

func (s *storyRun) expectAssigned(when string, want bool) {
	if wrong := s.watchAssigned(when, want); wrong != "" {
		s.fail("%s, %s", when, wrong)
	}
}

// probeOperations calls Identity Center directly, on an assignment that exists, and leaves it in place.
func (s *storyRun) probeOperations() {
	repeated := s.await(assign.Create, s.start(assign.Create))
	if s.err == nil {
		s.answers[repeatedCreate] = map[bool]string{true: "succeeds", false: "refused"}[repeated.State == assign.Succeeded]
	}
	deleting := s.start(assign.Delete)
	creating := s.start(assign.Create)
	// Only a delete that is still running now was surely running when the create arrived.
	overlapped := deleting.State == assign.Running && s.status(assign.Delete, deleting).State == assign.Running
	s.await(assign.Delete, deleting)
	switch created := s.await(assign.Create, creating); {
	case s.err != nil:
	case creating.State == assign.Busy:
		s.answers[overlappingOperations] = "conflict"
	case overlapped && created.State == assign.Succeeded:
		if wrong := s.watchAssigned("after a create that overlapped a delete", true); s.err == nil {
			s.answers[overlappingOperations] = map[bool]string{true: "accepted", false: "lost"}[wrong == ""]
		}
	}
	s.await(assign.Create, s.start(assign.Create))
	s.expectAssigned("after the direct calls", true)
}

func (s *storyRun) start(action assign.Action) (status assign.Status) {
	for a := s.plan.assigning; s.err == nil; s.err = retry.Sleep(s.ctx, readPause) {
		if status, s.err = a.client.Start(s.ctx, s.set(), a.account, &assign.Operation{Action: action, Assignee: a.group}); status.State != assign.Throttled {
			break
		}
	}
	return status
}

func (s *storyRun) status(action assign.Action, of assign.Status) (status assign.Status) {
	if s.err == nil {
		status, s.err = s.plan.assigning.client.Status(s.ctx, s.set(), action, of.ID)
	}
	return status
}

// await follows an operation to its end, and notes how long that took.
func (s *storyRun) await(action assign.Action, started assign.Status) assign.Status {
	status := started
	for began := time.Now(); s.err == nil && (status.State == assign.Running || status.State == assign.Unknown); {
		if s.err = retry.Sleep(s.ctx, readPause); time.Since(began) > staleBound {
			s.answers[operationTime] = "over-a-minute"
		}
		status = s.status(action, started)
	}
	if s.err == nil && started.State == assign.Running {
		s.answers[operationTime] = cmp.Or(s.answers[operationTime], "seconds")
	}
	return status
}
