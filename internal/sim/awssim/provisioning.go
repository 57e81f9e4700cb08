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
	only               string // the account, if the request named one
	stuck              bool
	start, end         time.Time
}

// deletion is the deletion of an assignment.
type deletion struct {
	account string
	at      time.Time
}

// listing is what ListAccountsForProvisionedPermissionSet shows at one time.
type listing struct{ latest, outdated []string }

const inProgress = "IN_PROGRESS"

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
		accounts: slices.Sorted(maps.Keys(set.accounts)), only: only, stuck: s.c.Chance(call, "stuck", b.StuckProvisionings), start: now, end: now}
	all := cmp.Or(b.ProvisionTime, 2*time.Second)
	switch {
	case only != "":
		p.accounts, p.end = []string{only}, now.Add(cmp.Or(b.ProvisionOneTime, min(all, 5*time.Second)))
		set.accountProvisionings++
	case len(p.accounts) > 0:
		p.end = now.Add(all + s.c.upTo(call, "provision", b.ProvisionJitter))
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

// settle finishes the provisionings whose time has come.
func (s *SSO) settle() {
	now := time.Now()
	s.running = slices.DeleteFunc(s.running, func(p *provisioning) bool {
		if p.stuck || p.end.After(now) {
			return false
		}
		s.finish(p)
		return true
	})
}

// finish gives each account the snapshot, in the order of their ids. One that fails keeps what it had.
func (s *SSO) finish(p *provisioning) {
	raced := s.racedDeletions(p)
	accounts := slices.Concat(p.accounts, slices.Collect(maps.Keys(raced)))
	slices.Sort(accounts)
	for _, account := range slices.Compact(accounts) {
		reason := raced[account]
		if _, assigned := p.set.accounts[account]; reason == "" && !assigned && p.only == "" {
			continue
		}
		if reason == "" && account == s.c.Account && account == s.c.behaviour.ManagementAccount {
			reason = s.deniedInManagementAccount(p)
		}
		if reason = cmp.Or(reason, s.obstacle(account, p.snapshot)); reason == "" {
			p.set.accounts[account], p.set.versions[account] = p.snapshot, p.version
			continue
		}
		if p.reason = cmp.Or(p.reason, reason); s.c.behaviour.StopAtFailedAccount {
			break
		}
	}
	p.status = "SUCCEEDED"
	if p.reason != "" {
		p.status = "FAILED"
	}
	s.list(p.set, p.end)
}

// racedDeletions gives the failure for each account whose assignment was being deleted during p.
func (s *SSO) racedDeletions(p *provisioning) map[string]string {
	takes, reasons := s.c.behaviour.AssignmentDeletionTime, map[string]string{}
	for _, d := range p.set.deletions {
		if takes == 0 || d.at.After(p.end) || !d.at.Add(takes).After(p.start) || cmp.Or(p.only, d.account) != d.account {
			continue
		}
		reasons[d.account] = "Received a 404 status error: Assignment not found."
		if s.c.Chance(Call{Time: p.start, Resource: p.set.arn}, "wording", 0.5) {
			reasons[d.account] = fmt.Sprintf("Received a 404 status error: Permission set provision not found in AWS account %s.", d.account)
		}
	}
	return reasons
}

// list records which accounts have the set's latest version, as of a time.
// Any change makes a new version, even one that undoes the last.
func (s *SSO) list(set *permissionSet, since time.Time) {
	var l listing
	for _, account := range slices.Sorted(maps.Keys(set.accounts)) {
		if set.versions[account] == len(set.grants) || s.c.behaviour.ChangedBackIsLatest && set.accounts[account].equal(set.grants.now()) {
			l.latest = append(l.latest, account)
		} else {
			l.outdated = append(l.outdated, account)
		}
	}
	set.listings = append(set.listings, version[listing]{since, l})
}

// obstacle says why an account cannot take g, if it cannot.
func (s *SSO) obstacle(id string, g Grants) string {
	account := cmp.Or(s.accounts[id], &MemberAccount{})
	switch {
	case account.Closed && s.c.behaviour.ClosedIsTakingLonger:
		return closedAccount(id, "is taking longer")
	case account.Closed:
		return closedAccount(id, "takes longer")
	}
	for _, policy := range append([]string{g.Boundary}, g.Policies...) {
		if !isReference(policy) || slices.ContainsFunc(account.Policies, samePolicy(policy)) {
			continue
		}
		arn := "arn:" + s.c.Partition + ":iam::" + id + ":policy" + policy
		if s.c.IAM.policy(arn) == nil {
			return fmt.Sprintf("Received a 404 status error: Not supported policy %s.", arn)
		}
	}
	if quota := cmp.Or(account.RoleQuota, 25); len(g.Policies) > quota {
		return fmt.Sprintf("Received a 409 status error in account %s: Cannot exceed quota for PoliciesPerRole: %d", id, quota)
	}
	return ""
}

// conflicts reports whether a change to set, sent at the given time, meets other work.
func (s *SSO) conflicts(set *permissionSet, sent time.Time) bool {
	b, now := &s.c.behaviour, time.Now()
	inScope := func(other *permissionSet) bool { return b.InstanceConflicts || b.SSOConflicts && other == set }
	return s.busy.After(now) || set.busy.After(now) ||
		slices.ContainsFunc(s.sets, func(other *permissionSet) bool { return inScope(other) && other.lastWrite.After(sent) }) ||
		slices.ContainsFunc(s.running, func(p *provisioning) bool { return inScope(p.set) && (p.end.After(now) || b.StuckKeepsConflicting) })
}
