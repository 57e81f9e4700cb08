package model

import (
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/sim/stacksim"
)

// ForEvents returns a model that follows events and answers, and judges no change in AWS.
// Another model reads from it what has become of each claim.
func ForEvents(cloud *awssim.Cloud) *Model {
	// With no targets, this declares nothing.
	nothing := func(map[string]any) Declaration { return Declaration{Purpose: ForceDetach} }
	return &Model{cloud: cloud, meaning: nothing, limits: noLimits()}
}

// Claim is what has become of one Create or Update so far.
type Claim struct {
	*stacksim.Exchange
	// ID and Heard are set once CloudFormation has heard SUCCESS, and Dropped once it has begun to get rid of it.
	ID             string
	Heard, Dropped time.Time
	// Since is when it was sent, or when the claim was that a rollback's Update returns to.
	Since time.Time
	// Wanted says that CloudFormation counts on it, and Standing that the function may still have it.
	Wanted, Standing bool
	// Committed says that its deploy stood, and RolledBack that its deploy is being, or has been, taken back.
	Committed, RolledBack bool
	// Hurried says that its ServiceTimeout is too short to be sure of any work.
	Hurried bool
	// Name is how a violation refers to it.
	Name string
}

// Claims are in the order in which they were sent.
func (m *Model) Claims() []Claim {
	m.mu.Lock()
	defer m.mu.Unlock()
	claims := make([]Claim, len(m.claims))
	for i, c := range m.claims {
		claims[i] = Claim{
			Exchange: c.exchange, ID: c.id, Heard: c.heard, Dropped: c.dropped, Since: c.since, Wanted: c.wanted(), Standing: c.standing(),
			Committed: c.fate == committed, RolledBack: c.fate == rollingBack || c.fate == rolledBack, Hurried: c.hurried(), Name: c.String(),
		}
	}
	return claims
}

// EventsAtRest is Rest for a model from ForEvents: every claim that is not wanted has gone.
func (m *Model) EventsAtRest() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.claims {
		c.gone = !c.wanted()
	}
}
