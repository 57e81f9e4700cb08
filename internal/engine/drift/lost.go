package drift

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
	"github.com/policylatch/policylatch/internal/core/targets"
	"github.com/policylatch/policylatch/internal/core/timing"
	"github.com/policylatch/policylatch/internal/engine/coverage"
	"github.com/policylatch/policylatch/internal/engine/stackwalk"
)

// This file looks from the stacks towards the table. A table that was lost lacks
// every claim. One restored from a backup lacks those made since, and has older
// options for those amended since.

// Declared is what a stack says of a claim that must be rebuilt.
type Declared struct {
	Spec attach.Spec
	// Properties is the digest by which a later rollback to this version is recognised.
	Properties string
	// Updated is when CloudFormation last changed the resource.
	Updated time.Time
	// Record is the resource's, as it was when the claim was found to be lost.
	Record *owner.Record
}

// answerLag is the usual most between our applying a claim and CloudFormation
// noting our answer. A longer one only costs a read of the stack's events.
const answerLag = 30 * time.Second

// search is one scan's search for lost claims.
type search struct {
	*Scanner
	contents Contents
	wanted   selection
	specs    stackwalk.Specs
	total    *tally
}

func (s *Scanner) findLost(ctx context.Context, contents Contents, wanted selection, total *tally) error {
	if s.ClaimsOnly {
		total.add(Report{NotChecked: coverage.Noted("whether the table lacks any stack's claims"), mayLackClaims: true})
		return nil
	}
	ctx = s.Paced(ctx)
	regions := append(contents.Regions(), s.region())
	if s.OtherRegions != nil {
		others, gaps := s.OtherRegions(ctx, regions)
		regions = append(regions, others...)
		total.add(Report{NotChecked: gaps})
	}
	ids, err := s.walker().Stacks(ctx, regions, func(region string, err error) error {
		return total.unlessDenied(err, "whether the table lacks claims of the stacks in %s", region)
	})
	if err != nil {
		return err
	}
	search := search{s, contents, wanted, stackwalk.NewSpecs(s.provider.IAM, s.provider.SSO, s.provider.Directory, s), total}
	return s.walker().Each(ids, func(id string) error {
		var part Report
		err := part.unlessDenied(search.stack(ctx, id), "whether the table lacks claims of stack %s", s.stackName(id))
		total.add(part)
		return err
	})
}

// stack reads a stack's events only if the table's word on one of its resources is in doubt.
func (s search) stack(ctx context.Context, id string) error {
	known, unlock := s.stacks.lock(id)
	err := s.list(ctx, known, id)
	resources := slices.Collect(maps.Values(known.resources))
	unlock()
	if err != nil {
		return err
	}
	deployed, err := s.walker().Properties(ctx, slices.DeleteFunc(resources, func(r stackwalk.Resource) bool { return !r.Ours() || !s.inDoubt(r) }))
	if err != nil {
		return err
	}
	for _, d := range deployed {
		part, err := s.resource(ctx, d)
		if err != nil {
			return err
		}
		s.total.add(part)
	}
	return nil
}

// inDoubt reports whether the table lacked any of the resource's claim, or has
// not heard of the last time that CloudFormation changed it.
func (s search) inDoubt(r stackwalk.Resource) bool {
	record := s.contents.records[r.Owner]
	if record == nil || record.Claim(r.PhysicalID) == nil {
		return true
	}
	claim, heard := record.Claim(r.PhysicalID), record.Latest.Sent
	if claim.Release != nil {
		return false
	}
	for _, target := range claim.Spec.Targets {
		held, renewed := s.contents.held(target, claim.ID)
		if !upToDate(held, claim.Spec) {
			return true
		}
		if renewed.After(heard) {
			heard = renewed
		}
	}
	return !r.Changing() && r.Updated.After(heard.Add(time.Duration(claim.Spec.SettleSeconds)*time.Second+answerLag))
}

// upToDate reports whether a target's options for a claim, which may be nil, are what the spec asks for.
func upToDate(held *attach.Options, spec attach.Spec) bool {
	if spec.Rule == nil {
		spec.Options = ledger.TermsOf(spec).Options
	}
	return held != nil && sameOptions(*held, spec.Options)
}

func sameOptions(a, b attach.Options) bool {
	return a.IfAlreadyAttached == b.IfAlreadyAttached && a.Exclusive == b.Exclusive && slices.Equal(a.Except, b.Except) &&
		a.MaxRemovals == b.MaxRemovals && a.Provision == b.Provision
}

// resource settles the doubt, from reads that are newer than the stack's.
func (s search) resource(ctx context.Context, d stackwalk.Deployed) (report Report, err error) {
	record, err := s.record(ctx, d.Owner)
	if err != nil {
		return Report{}, err
	}
	claim := record.Claim(d.PhysicalID)
	switch {
	case slices.Contains(record.Released, d.PhysicalID), claim != nil && claim.Release != nil:
		return Report{}, nil // Its Delete has reached us.
	case d.Changing() || s.moved(record, d):
		s.passOver(&report, d.Owner)
		report.mayLackClaims = claim == nil
		return report, nil
	}
	lost := Finding{Kind: Lost, Claim: d.PhysicalID, Owner: d.Owner, Detail: "the stack has this resource, and the table lacks its claim"}
	declared := &Declared{Properties: owner.PropertyDigests(d.Properties, nil)[0], Updated: d.Updated, Record: record}
	if claim == nil {
		declared.Spec, err = s.specs.Of(ctx, d)
	} else {
		// What an id grants never changes, though a name may resolve otherwise by now.
		declared.Spec = claim.Spec
		declared.Spec.Policies = slices.Clone(claim.Spec.Policies)
		declared.Spec.Options, err = stackwalk.Options(d)
	}
	switch _, unrecoverable := errors.AsType[stackwalk.Unrecoverable](err); {
	case unrecoverable && claim == nil:
		return Report{Findings: []Finding{lost.blockedBy(err.Error())}, mayLackClaims: true}, nil
	case unrecoverable:
		// The record has the claim, so only a later change of its options could be missing.
		report.NotChecked = coverage.Unread(fmt.Errorf("%w; change its Trigger, and deploy", err), "whether the table has the options of %s", s.Name(d.Owner))
		version := claim.Versions[len(claim.Versions)-1]
		declared.Spec, declared.Properties = claim.Spec, version.Properties
	case err != nil:
		return Report{}, err
	case claim == nil && declared.Spec.Rule != nil:
		if obstacle, err := s.namesake(ctx, declared); err != nil || obstacle != "" {
			return Report{Findings: []Finding{lost.blockedBy(obstacle)}, mayLackClaims: true}, err
		}
	}
	lost.Declared = declared
	recorded := claim != nil && sameOptions(claim.Spec.Options, declared.Spec.Options) && claim.Spec.AutoRepair == declared.Spec.AutoRepair
	if len(declared.Spec.Targets) == 0 && !recorded && len(s.wanted) == 0 {
		report.Findings = []Finding{lost}
	}
	for _, target := range declared.Spec.Targets {
		if !s.wanted.has(target) {
			continue
		}
		if err := s.target(ctx, &report, lost, target, recorded); err != nil {
			return Report{}, err
		}
	}
	return report, nil
}

// namesake names a group or user of a lost rule that is newer than the rule's last
// deploy, or is "". The rebuilt rule would grant access to somebody whom it never named.
func (s search) namesake(ctx context.Context, declared *Declared) (string, error) {
	for _, assignee := range declared.Spec.Rule.Assignees {
		created, err := s.provider.Directory.Created(ctx, declared.Spec.Rule.Store, assignee)
		if err != nil {
			return "", err
		}
		if created.After(declared.Updated.Add(timing.ClockSkew)) {
			return fmt.Sprintf("%s was made after the resource's last deploy", assignee), nil
		}
	}
	return "", nil
}

func (f Finding) blockedBy(obstacle string) Finding {
	f.Declared, f.Obstacle, f.Detail = nil, obstacle, f.Detail+", which cannot be rebuilt: "+obstacle
	return f
}

// moved reports whether an event has come for the resource since the table, or its stack, was read.
func (s search) moved(record *owner.Record, d stackwalk.Deployed) bool {
	if scanned := s.contents.records[d.Owner]; scanned != nil && scanned.Revision != record.Revision || scanned == nil && len(record.Claims) > 0 {
		return true
	}
	// A backup can hold an event that was in progress then, and ended long ago.
	return slices.ContainsFunc(record.Attempts, func(a *owner.Attempt) bool {
		return a.Failure == "" && a.Received.After(d.Updated) && time.Since(a.Received) < timing.EventLifetime
	})
}

// target adds the finding, if any, for one target of a claim in doubt. recorded
// says that the resource's record is as it should be.
func (s search) target(ctx context.Context, report *Report, f Finding, target attach.Target, recorded bool) error {
	snapshot, err := s.provider.Ledgers.Read(ctx, target)
	if err != nil {
		return err
	}
	var held *attach.Options
	if claim := snapshot.Ledger.Claim(f.Claim); claim != nil {
		held = &claim.Options
	} else if f.Declared.Spec.Rule != nil {
		rules, err := s.provider.Rules.ReadRules(ctx, target)
		if err != nil {
			return err
		}
		if rule := rules[f.Claim]; rule != nil {
			held = &rule.Options
		}
	}
	if f.Target = target; held != nil {
		if !upToDate(held, f.Declared.Spec) || !recorded {
			f.Detail = "the table has an older version of this resource's claim"
			report.Findings = append(report.Findings, f)
		}
		return nil
	}
	state, err := s.Look(ctx, snapshot.Ledger)
	switch refusal, noun := targets.AsRefusal(err), target.Kind.Noun(); {
	case refusal != nil:
		f = f.blockedBy(refusal.Reason)
	case err != nil:
		return err
	case state.View.Missing:
		f.Kind, f.Declared, f.Detail = Gone, nil, "the "+noun+" does not exist, and the table lacks the claim"
	case state.View.Identity.Created.After(f.Declared.Updated.Add(timing.ClockSkew)):
		// A rebuilt claim would grant the resource's policies to a principal that it never named.
		f.Kind, f.Declared, f.Detail = Remade, nil, "the "+noun+" was made after the resource's last deploy, and the table lacks the claim"
	default:
		// The function's role compares letter case, so the claim must have AWS's spelling.
		for _, shown := range append(state.View.Policies, state.View.Boundary) {
			if i := slices.IndexFunc(f.Declared.Spec.Policies, shown.Is); i >= 0 {
				f.Declared.Spec.Policies[i] = shown
			}
		}
	}
	report.Findings, report.mayLackClaims = append(report.Findings, f), report.mayLackClaims || f.Kind != Gone
	return nil
}

// withoutDeclaredExtras drops the policies, groups and users that looked unclaimed only because their claim is lost.
func withoutDeclaredExtras(findings []Finding) []Finding {
	type attachment struct{ target, policy string }
	declared := map[attachment]bool{}
	for _, f := range findings {
		if f.Declared != nil && f.Declared.Spec.Rule != nil {
			for _, assignee := range f.Declared.Spec.Rule.Assignees {
				declared[attachment{f.Target.Key(), assignee.Key()}] = true
			}
		}
		if f.Declared != nil && f.Declared.Spec.Purpose == attach.Attachments {
			for _, policy := range f.Declared.Spec.Policies {
				declared[attachment{f.Target.Key(), policy.Key()}] = true
			}
		}
	}
	return slices.DeleteFunc(findings, func(f Finding) bool {
		return f.Kind == Extra && (declared[attachment{f.Target.Key(), f.Policy.Key()}] || declared[attachment{f.Target.Key(), f.Assignee.Key()}])
	})
}
