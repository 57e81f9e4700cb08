package cfnapi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// changeSet is ready as soon as it is made.
type changeSet struct {
	id, name, description string
	created               time.Time
	stack                 *stack
	definition            definition
	changes               []stacksim.PlannedChange
	onStackFailure        string
	empty                 bool
	// basis is the stack's latest operation when the change set was made. A later one makes it obsolete.
	basis, execution *operation
}

func (a *API) createChangeSet(r request) (object, *operation, error) {
	name, creates := r.Get("StackName"), r.Get("ChangeSetType") == "CREATE"
	s, status := a.find(name)
	var (
		previous definition
		err      error
	)
	switch {
	case s == nil && creates:
		err = a.mayCreate(name)
	case s == nil || status == inReview && !creates:
		err = noStack(name)
	case creates && status != inReview:
		err = invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", name, r.Get("ChangeSetName"))
	case !creates:
		name, previous, err = s.name, s.inForce(status), mayUpdate(s, status)
	}
	if err != nil {
		return nil, nil, err
	}
	if _, err := a.findChangeSet(r); err == nil {
		return nil, nil, refuse("AlreadyExistsException", "ChangeSet [%s] already exists", r.Get("ChangeSetName"))
	}
	d, changes, err := a.plan(name, r, previous)
	if err != nil {
		return nil, nil, err
	}
	if s == nil {
		s = a.newStack(name)
		a.cloud.Stacks.Put(awssim.Stack{ID: s.id, Name: name, Status: inReview, Reason: "User Initiated", CreationTime: time.Now()})
	}
	a.made++
	set := &changeSet{
		name: r.Get("ChangeSetName"), description: r.Get("Description"), created: time.Now(), stack: s, basis: s.operation,
		definition: d, changes: changes, onStackFailure: r.Get("OnStackFailure"), empty: !creates && s.unchanged(status, d, changes),
	}
	set.id = fmt.Sprintf("arn:%s:cloudformation:%s:%s:changeSet/%s/00000000-0000-4000-8000-%012d", a.cloud.Partition, a.cloud.Region, a.cloud.Account, set.name, a.made)
	a.changeSets = append(a.changeSets, set)
	return object{"Id": set.id, "StackId": s.id}, nil, nil
}

func (a *API) findChangeSet(r request) (*changeSet, error) {
	name := r.Get("ChangeSetName")
	s, _ := a.find(r.Get("StackName"))
	for _, set := range a.changeSets {
		if set.id == name || set.name == name && set.stack == s && set.execution == nil {
			return set, nil
		}
	}
	return nil, refuse("ChangeSetNotFound", "ChangeSet [%s] does not exist", name)
}

func (a *API) executionStatus(set *changeSet) string {
	_, status := a.find(set.stack.id)
	switch {
	case set.empty:
		return "UNAVAILABLE"
	case set.execution.underWay():
		return "EXECUTE_IN_PROGRESS"
	case set.execution != nil && set.execution.failed:
		return "EXECUTE_FAILED"
	case set.execution != nil:
		return "EXECUTE_COMPLETE"
	case set.basis != set.stack.operation || status == deleted:
		return "OBSOLETE"
	}
	return "AVAILABLE"
}

func (a *API) summarise(set *changeSet) object {
	out := object{
		"ChangeSetId": set.id, "ChangeSetName": set.name, "StackId": set.stack.id, "StackName": set.stack.name,
		"Description": set.description, "CreationTime": set.created, "Status": "CREATE_COMPLETE", "ExecutionStatus": a.executionStatus(set),
	}
	if set.empty {
		out["Status"], out["StatusReason"] = "FAILED", "The submitted information didn't contain changes. Submit different information to create a change set."
	}
	return out
}

var changeActions = map[stacksim.Action]string{stacksim.Create: "Add", stacksim.Update: "Modify", stacksim.Delete: "Remove"}

func (a *API) describeChangeSet(r request) (object, *operation, error) {
	set, err := a.findChangeSet(r)
	if err != nil {
		return nil, nil, err
	}
	var changes []object
	for _, c := range set.changes {
		changes = append(changes, object{"Type": "Resource", "ResourceChange": object{
			"Action": changeActions[c.Action], "LogicalResourceId": c.LogicalID, "PhysicalResourceId": c.PhysicalID, "ResourceType": c.Type,
		}})
	}
	out := a.summarise(set)
	out["Changes"] = changes
	return out, nil, nil
}

func (a *API) listChangeSets(r request) (object, *operation, error) {
	s, _ := a.find(r.Get("StackName"))
	if s == nil {
		return nil, nil, noStack(r.Get("StackName"))
	}
	var summaries []object
	for _, set := range a.changeSets {
		if set.stack == s && set.execution == nil {
			summaries = append(summaries, a.summarise(set))
		}
	}
	return object{"Summaries": summaries}, nil, nil
}

func (a *API) executeChangeSet(r request) (object, *operation, error) {
	set, err := a.findChangeSet(r)
	if err != nil {
		return nil, nil, err
	}
	if status := a.executionStatus(set); status != "AVAILABLE" {
		err = refuse("InvalidChangeSetStatus", "ChangeSet [%s] cannot be executed in its current execution status of [%s]", set.id, status)
	}
	if err := cmp.Or(set.stack.unspent(r), err); err != nil {
		return nil, nil, err
	}
	set.stack.spend(r)
	// Executing one change set deletes the stack's others.
	a.changeSets = slices.DeleteFunc(a.changeSets, func(other *changeSet) bool { return other.stack == set.stack && other != set })
	set.execution = a.deploy(set.stack, set.definition, onFailure(r, set.onStackFailure))
	return nil, set.execution, nil
}

func (a *API) deleteChangeSet(r request) (object, *operation, error) {
	set, _ := a.findChangeSet(r) // Deleting one that is gone succeeds.
	a.changeSets = slices.DeleteFunc(a.changeSets, func(other *changeSet) bool { return other == set })
	return nil, nil, nil
}
