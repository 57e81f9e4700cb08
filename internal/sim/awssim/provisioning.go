package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

type provisioning struct {
	id, status, reason string
	caller             *process // nil for another tool's
	set                *permissionSet
	snapshot           Grants
	version            int
	accounts           []string
	raced              []string // accounts in which a DeleteAccountAssignment overlapped it
	only               string   // the account, if the request named one
	stuck              bool
	start, end         time.Time
}

// deletion is the deletion of an assignment by hand.
type deletion struct {
	account string
	at      time.Time
}

const inProgress, failed = "IN_PROGRESS", "FAILED"

func statusFor(failureReason string) string {
	if failureReason != "" {
		return failed
	}
	return "SUCCEEDED"
}

// Provision starts to provision a set to its accounts, as another tool would.
func (s *SSO) Provision(id string) error {
	return s.with(id, func(set *permissionSet) error {
		s.provision(Call{Time: time.Now(), Resource: set.arn}, nil, set, "")
		return nil
	})
}

// provision starts on one account, or on all that have the set if only is empty.
// One account gets the set even if it did not have it.
func (s *SSO) provision(call Call, caller *process, set *permissionSet, only string) *provisioning {
	b, now := &s.c.behaviour, time.Now()
	p := &provisioning{id: s.c.nextUUID(), status: inProgress, caller: caller, set: set, snapshot: set.grants.now(), version: len(set.grants),
		only: only, stuck: s.c.Chance(call, "stuck", b.StuckProvisionings), start: now, end: now}
	all := cmp.Or(b.ProvisionTime, 2*time.Second)
	switch {
	case only != "":
		p.accounts, p.end = []string{only}, now.Add(cmp.Or(b.ProvisionOneTime, min(all, 5*time.Second)))
		set.accountProvisionings++
		s.settleAt(p.end)
	case len(set.roles) > 0:
		p.accounts, p.end = slices.Clone(set.accounts[""].now()), now.Add(all+s.c.upTo(call, "provision", b.ProvisionJitter))
	}
	for _, op := range s.outstanding {
		p.meets(op)
	}
	set.provisionings++
	s.provisionCalls = append(s.provisionCalls[max(len(s.provisionCalls)+1-maxProvisionings, 0):], now)
	s.requests[p.id] = p
	s.running = append(s.running, p)
	slices.SortStableFunc(s.running, func(a, b *provisioning) int { return a.end.Compare(b.end) })
	s.settle()
	return p
}

const maxProvisionings = 3

// roomToProvision refuses a provisioning that would be one too many.
func (s *SSO) roomToProvision() error {
	b, full := &s.c.behaviour, false
	switch b.ProvisioningLimit {
	case ThreeCalls:
		full = len(s.provisionCalls) == maxProvisionings && time.Since(s.provisionCalls[0]) < b.latency()
	case ThreeUnfinished:
		unfinished := slices.DeleteFunc(slices.Clone(s.running), func(p *provisioning) bool { return !p.end.After(time.Now()) && !b.StuckKeepsConflicting })
		full = len(unfinished) >= maxProvisionings
	case NoProvisioningLimit:
	}
	switch {
	case !full:
		return nil
	case b.ProvisioningLimitError == "ConflictException":
		return errConflict
	}
	return fail(cmp.Or(b.ProvisioningLimitError, "ThrottlingException"), tooManyRequests)
}

const tooManyRequests = "There are too many requests processing. Please try again later."

func closedAccount(id, delay string) string {
	return fmt.Sprintf("AWS SSO is unable to complete your request at this time. Obtaining permissions to manage your AWS account '%s' %s than usual. "+
		"Please try again in a few minutes. If this problem continues, contact AWS Support.", id, delay)
}

// settle finishes the provisionings and assignment operations whose time has come, in order.
func (s *SSO) settle() {
	for now := time.Now(); ; {
		i := slices.IndexFunc(s.running, func(p *provisioning) bool { return !p.stuck && !p.end.After(now) })
		switch {
		case len(s.outstanding) > 0 && !s.outstanding[0].end.After(now) && (i < 0 || s.outstanding[0].end.Before(s.running[i].end)):
			s.finishOperation(s.outstanding[0])
			s.outstanding = s.outstanding[1:]
		case i >= 0:
			s.finish(s.running[i])
			s.running = slices.Delete(s.running, i, i+1)
		default:
			return
		}
	}
}

// settleAt lets observers see a change when it happens. Without any, it can wait for the next call.
func (s *SSO) settleAt(t time.Time) {
	if len(s.assignmentObservers)+len(s.roleObservers) > 0 {
		s.c.spawn(func() {
			if s.c.sleep(s.c.ctx, time.Until(t)) {
				s.lock()
				s.c.unlock()
			}
		})
	}
}

// meets notes an assignment operation that is in progress during p.
func (p *provisioning) meets(op *assignmentOperation) {
	if op.deletes && op.set == p.set {
		p.raced = append(p.raced, op.Account)
	}
}

// finish gives each account the snapshot, in the order of their ids. One that fails keeps what it had.
func (s *SSO) finish(p *provisioning) {
	raced := s.racedDeletions(p)
	accounts := slices.Concat(p.accounts, slices.Collect(maps.Keys(raced)))
	slices.Sort(accounts)
	for _, account := range slices.Compact(accounts) {
		reason := raced[account]
		role := p.set.roles[account]
		if reason == "" && role == nil && p.only == "" {
			continue
		}
		if reason == "" && account == s.c.Account && account == s.c.behaviour.ManagementAccount {
			reason = s.deniedInManagementAccount(p.caller, p.set, p.id, roleWork{from: cmp.Or(role, &setRole{}).grants.Policies, to: p.snapshot.Policies})
		}
		if reason = cmp.Or(reason, s.obstacle(account, p.snapshot)); reason == "" {
			s.putRole(cmp.Or(p.caller, &process{}).name, p.set, account, p.snapshot, p.version, p.end)
			continue
		}
		if p.reason = cmp.Or(p.reason, reason); s.c.behaviour.StopAtFailedAccount {
			break
		}
	}
	p.status = statusFor(p.reason)
}

// racedDeletions gives the failure for each account whose assignment was being deleted during p.
func (s *SSO) racedDeletions(p *provisioning) map[string]string {
	takes, accounts, reasons := s.c.behaviour.AssignmentDeletionTime, p.raced, map[string]string{}
	for _, d := range p.set.deletions {
		if takes > 0 && !d.at.After(p.end) && d.at.Add(takes).After(p.start) {
			accounts = append(accounts, d.account)
		}
	}
	for _, account := range accounts {
		if cmp.Or(p.only, account) != account {
			continue
		}
		reasons[account] = "Received a 404 status error: Assignment not found."
		if s.c.Chance(Call{Time: p.start, Resource: p.set.arn}, "wording", 0.5) {
			reasons[account] = fmt.Sprintf("Received a 404 status error: Permission set provision not found in AWS account %s.", account)
		}
	}
	return reasons
}

// obstacle says why an account cannot take g, if it cannot.
func (s *SSO) obstacle(id string, g Grants) string {
	account := s.c.Org.ensure(id)
	unreachable := s.c.Org.closed(id) || account.place.now() == nil
	switch {
	case unreachable && s.c.behaviour.ClosedIsTakingLonger:
		return closedAccount(id, "is taking longer")
	case unreachable:
		return closedAccount(id, "takes longer")
	}
	for _, policy := range append([]string{g.Boundary}, g.Policies...) {
		if !isReference(policy) || slices.ContainsFunc(account.policies, samePolicy(policy)) {
			continue
		}
		arn := "arn:" + s.c.Partition + ":iam::" + id + ":policy" + policy
		if s.c.IAM.policy(arn) == nil {
			return fmt.Sprintf("Received a 404 status error: Not supported policy %s.", arn)
		}
	}
	if quota := cmp.Or(account.roleQuota, 25); len(g.Policies) > quota {
		return fmt.Sprintf("Received a 409 status error in account %s: Cannot exceed quota for PoliciesPerRole: %d", id, quota)
	}
	return ""
}

// conflict refuses a change or a provisioning of set, sent at the given time, that meets other work.
func (s *SSO) conflict(set *permissionSet, sent time.Time) error {
	switch {
	case s.changing(set, sent):
		return errConflict
	case slices.ContainsFunc(s.outstanding, func(op *assignmentOperation) bool { return s.inScope(set, op.set) }):
		return errOperationInProcess
	}
	return nil
}

// changing reports whether a call about set meets a change or a provisioning.
func (s *SSO) changing(set *permissionSet, sent time.Time) bool {
	now := time.Now()
	return s.busy.After(now) || set.busy.After(now) ||
		slices.ContainsFunc(s.sets, func(other *permissionSet) bool { return s.inScope(set, other) && other.lastWrite.After(sent) }) ||
		slices.ContainsFunc(s.running, func(p *provisioning) bool {
			return s.inScope(set, p.set) && (p.end.After(now) || s.c.behaviour.StuckKeepsConflicting)
		})
}

// inScope reports whether work on two sets conflicts.
func (s *SSO) inScope(set, other *permissionSet) bool {
	return s.c.behaviour.InstanceConflicts || s.c.behaviour.SSOConflicts && other == set
}
