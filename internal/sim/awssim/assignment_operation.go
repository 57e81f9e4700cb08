package awssim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// MaxOutstanding is how many creations and deletions of assignments may be in progress in the instance.
const MaxOutstanding = 15

// InternalFailure is the FailureReason whose cause nobody knows.
const InternalFailure = "An unexpected internal service exception was encountered"

// assignmentOperation is one CreateAccountAssignment or DeleteAccountAssignment.
type assignmentOperation struct {
	Assignment
	id, status, reason string
	deletes            bool
	set                *permissionSet
	caller             *process
	stuck              bool // it gives up its place at its end, but stays IN_PROGRESS
	start, end         time.Time
}

var errOperationInProcess = fail("ConflictException", "There is a conflicting operation in process.")

// FailAssignments makes every creation and deletion in an account end FAILED with a reason, until the reason is "".
func (s *SSO) FailAssignments(account, reason string) {
	s.lock()
	defer s.c.unlock()
	s.failing[account] = reason
}

// Outstanding returns how many creations and deletions are in progress, and the most that ever were.
func (s *SSO) Outstanding() (now, peak int) {
	s.lock()
	defer s.c.unlock()
	return len(s.outstanding), s.peakOutstanding
}

// begin starts an operation, unless Identity Center would refuse the call.
func (s *SSO) begin(req *request, set *permissionSet, a Assignment, deletes bool) (*assignmentOperation, error) {
	b, now := &s.c.behaviour, time.Now()
	op := &assignmentOperation{Assignment: a, status: inProgress, deletes: deletes, set: set, caller: req.from, start: now}
	if err := s.admitOperation(req, op); err != nil {
		return nil, err
	}
	op.id, op.stuck = s.c.nextUUID(), s.c.Chance(req.Call, "stuck", b.StuckAssignments)
	op.end = now.Add(cmp.Or(b.AssignmentTime, 3*time.Second) + s.c.upTo(req.Call, "assignment", b.AssignmentJitter))
	if s.c.Org.closed(a.Account) && (!deletes || b.ClosedRefusesDelete) {
		op.end = now.Add(cmp.Or(b.ClosedFailureTime, time.Minute))
	}
	if s.c.Chance(req.Call, "internal", b.FailedAssignments) {
		op.reason = InternalFailure
	}
	for _, p := range s.running {
		p.meets(op)
	}
	s.operations[op.id] = op
	s.operationIDs.put(op.kind(), op.id, true, now)
	s.operationIDs.put(op.kind()+inProgress, op.id, true, now)
	s.outstanding = append(s.outstanding, op)
	slices.SortStableFunc(s.outstanding, func(a, b *assignmentOperation) int { return a.end.Compare(b.end) })
	s.peakOutstanding = max(s.peakOutstanding, len(s.outstanding))
	s.settleAt(op.end)
	return op, nil
}

func (s *SSO) admitOperation(req *request, op *assignmentOperation) error {
	b, account := &s.c.behaviour, "arn:"+s.c.Partition+":sso:::account/"+op.Account
	if err := s.mayChange(req, op.set); err != nil {
		return err
	}
	switch {
	case op.Account == s.owner() && s.owner() != s.c.Account:
		return s.deniedByResource(req, account, "with an explicit deny in a resource-based policy")
	case s.outOfReach(op) && !b.DepartedFailsLate:
		return s.deniedByResource(req, account, noSuchResource)
	case len(s.outstanding) >= MaxOutstanding:
		return fail("ThrottlingException", tooManyRequests)
	case s.changing(op.set, req.Time) || slices.ContainsFunc(s.outstanding, func(other *assignmentOperation) bool { return b.clash(op, other) }):
		return errOperationInProcess
	case !op.deletes && op.Kind == Group && !op.set.has(op.Assignment) && s.groups(op) >= 100:
		return fail("ServiceQuotaExceededException", "A permission set can be assigned to at most 100 groups in an account.")
	}
	return nil
}

// outOfReach reports whether an operation is refused because its account is not in the organisation.
func (s *SSO) outOfReach(op *assignmentOperation) bool {
	return s.c.Org.current(op.Account) == nil && (!op.deletes || s.c.behaviour.DepartedRefusesDelete)
}

// clash reports whether two operations cannot be in progress together.
func (b *Behaviour) clash(op, other *assignmentOperation) bool {
	if op.Assignment == other.Assignment && (op.deletes != other.deletes || b.SSOConflicts) {
		return true
	}
	return op.Account == other.Account && (b.AccountConflicts || b.RoleConflicts && op.set == other.set)
}

// groups counts those that have the operation's set in its account, or are about to.
func (s *SSO) groups(op *assignmentOperation) int {
	n, _ := slices.BinarySearch(op.set.assigned[op.Account].now(), string(User))
	for _, other := range s.outstanding {
		if !other.deletes && other.Kind == Group && other.set == op.set && other.Account == op.Account {
			n++
		}
	}
	return n
}

// kind is the word that the operation's status calls have in their names.
func (op *assignmentOperation) kind() string {
	if op.deletes {
		return "Deletion"
	}
	return "Creation"
}

func (s *SSO) finishOperation(op *assignmentOperation) {
	if op.stuck {
		return
	}
	if op.reason = cmp.Or(op.reason, s.failing[op.Account], s.operationObstacle(op)); op.reason == "" {
		if op.deletes {
			s.delete(op.caller.name, op.set, op.Assignment, op.end)
		} else {
			op.reason = s.create(op.caller.name, op.set, op.Assignment, op.end)
		}
	}
	op.status = statusFor(op.reason)
	s.operationIDs.put(op.kind()+inProgress, op.id, false, op.end)
	s.operationIDs.put(op.kind()+op.status, op.id, true, op.end)
}

func (s *SSO) operationObstacle(op *assignmentOperation) string {
	b := &s.c.behaviour
	switch {
	case !slices.Contains(s.sets, op.set):
		return "Received a 404 status error: Could not find PermissionSet with id " + op.set.arn
	case s.outOfReach(op), op.deletes && b.ClosedRefusesDelete && s.c.Org.closed(op.Account):
		return closedAccount(op.Account, "is taking longer")
	case op.deletes && !op.set.has(op.Assignment):
		return fmt.Sprintf("Received a 404 status error: EntitlementItem doesn't exist with the given entitlement key EntitlementKey{accessorId=AccessorId{value=%s}}", op.Principal)
	case (!op.deletes || b.GonePrincipalRefusesDelete) && !s.c.Directory.synchronised(op.Kind, op.Principal, op.end):
		return fmt.Sprintf("Received a 404 status error: the %s assignee %s was not found in directory %s", principalType(op.Kind), op.Principal, IdentityStoreID)
	case op.Account == s.c.Account && op.Account == b.ManagementAccount:
		return s.deniedInManagementAccount(op.caller, op.set, op.id, op.roleWork())
	}
	return ""
}

// roleWork is what an operation does to the set's role.
func (op *assignmentOperation) roleWork() roleWork {
	role, inline := op.set.roles[op.Account], op.set.inline != ""
	work := roleWork{actions: []string{"GetRole"}}
	switch {
	case !op.deletes && role == nil:
		work.actions, work.to = append(work.actions, "CreateRole", "ListAttachedRolePolicies"), op.set.grants.now().Policies
		if inline {
			work.actions = append(work.actions, "PutRolePolicy")
		}
	case op.deletes && op.set.unneeded(op.Account, 1):
		work.actions, work.from = append(work.actions, "ListAttachedRolePolicies", "DeleteRole"), role.grants.Policies
		if inline {
			work.actions = append(work.actions, "DeleteRolePolicy")
		}
	}
	return work
}
