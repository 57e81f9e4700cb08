package scenarios

import (
	"slices"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// variants are the values of one thing that a story must hold for.
type variants []variant

type variant struct {
	name string
	edit func(*setup)
}

// with changes the setup of every run.
func with(edit func(*setup)) variants { return variants{{edit: edit}} }

// where changes AWS's behaviour in every run.
func where(edit func(*awssim.Behaviour)) variants {
	return with(func(s *setup) { edit(&s.Cloud.Behaviour) })
}

// provider sets a parameter of template.yaml in every run.
func provider(parameter, value string) variants {
	return with(func(s *setup) { s.Provider[parameter] = value })
}

// either runs a story with a switch off, and on.
func either(name string, on func(*setup)) variants {
	return variants{{"not " + name, func(*setup) {}}, {name, on}}
}

// oneAtATime runs each variant by itself, where they have no bearing on one another.
func oneAtATime(dimensions ...variants) variants { return slices.Concat(dimensions...) }

func kinds(list ...awssim.Kind) (all variants) {
	for _, kind := range list {
		all = append(all, variant{string(kind), func(s *setup) { s.Kind = kind }})
	}
	return all
}

func functionTimeout(d time.Duration) variant {
	return variant{"function timeout " + d.String(), func(s *setup) { s.Timeout = d }}
}

var (
	everyKind      = kinds(awssim.Role, awssim.User, awssim.Group, awssim.PermissionSetKind)
	everyPrincipal = kinds(awssim.Role, awssim.User, awssim.Group)
	// bothServices is for stories in which users and groups take no other path than roles.
	bothServices  = kinds(awssim.Role, awssim.PermissionSetKind)
	permissionSet = with(func(s *setup) { s.Kind = awssim.PermissionSetKind })

	everyRollback = variants{
		{"delete the new id", func(s *setup) { s.Stacks.ReplacementRollback = stacksim.DeleteNewID }},
		{"update naming the old id", func(s *setup) { s.Stacks.ReplacementRollback = stacksim.UpdateNamingOldID }},
		{"update naming the new id", func(s *setup) { s.Stacks.ReplacementRollback = stacksim.UpdateNamingNewID }},
	}
	everyURLStyle = variants{
		{"X-Amz-Date", func(s *setup) { s.Cloud.Behaviour.URLStyle = awssim.SignedV4 }},
		{"Expires", func(s *setup) { s.Cloud.Behaviour.URLStyle = awssim.SignedV2 }},
		{"unsigned", func(s *setup) { s.Cloud.Behaviour.URLStyle = awssim.Unsigned }},
	}
	eitherFunctionTimeout = variants{functionTimeout(30 * time.Second), functionTimeout(900 * time.Second)}

	eitherTimeoutPlace   = either("timeout at top level", func(s *setup) { s.Stacks.TimeoutAtTopLevel = true })
	eitherCancelInFlight = either("cancel in flight", func(s *setup) { s.Stacks.CancelInFlight = true })
	eitherPathBlind      = either("path-blind", func(s *setup) { s.Cloud.Behaviour.MissingHasNoPath = true })
	eitherNameClash      = either("name clash", func(s *setup) { s.Cloud.Behaviour.ReferenceNameClash = true })
	eitherNoAccount      = either("no account is not found", func(s *setup) { s.Cloud.Behaviour.NoAccountNotFound = true })
	eitherTeardown       = either("teardown is not found", func(s *setup) { s.Cloud.Behaviour.TeardownNotFound = true })
	// withoutQueue is a function that is given only a table, and so cannot park.
	withoutQueue = with(func(s *setup) { s.Environment = map[string]string{"POLICYLATCH_QUEUE": ""} })
	staleLists   = where(func(b *awssim.Behaviour) { b.StaleFor = 3 * time.Second })
	veryStale    = where(func(b *awssim.Behaviour) { b.StaleFor = 30 * time.Second })
	eitherStale  = either("stale lists", staleLists[0].edit)
)
