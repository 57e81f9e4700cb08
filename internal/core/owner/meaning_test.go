package owner_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/ledger"
	"github.com/policylatch/policylatch/internal/core/owner"
)

// Each story is one resource's events, as lines of "event => what it means".
//
//	create a P       a Create that declares the policy P; its claim is called a
//	update a b P 2   an Update that names a, and would call a new claim b; 2 is its Trigger
//	delete a         a Delete that names a; "?" is an id that CloudFormation made up
//
// Further words say what the stack is doing (rollback, deleting, cleanup, retrying,
// holds:a), or what becomes of the event (fails, late). On the right, "undo a" is a release
// as in a rollback, and "to N" gives the event whose removals still stand.
func TestWhatAnEventMeans(t *testing.T) {
	for name, lines := range map[string]string{
		"the same attachments keep the claim, and others replace it": `
			create a P     => claim a
			update a b P 2 => amend a
			update a c Q   => claim c
			delete a cleanup  => release a
			delete c deleting => release c`,
		"a failed Create is withdrawn, and its Delete finds nothing": `
			create a P fails  => claim a, undo a
			delete a rollback =>`,
		"a rollback that only deletes the new id": `
			create a P        => claim a
			update a b Q      => claim b
			delete b rollback => undo b`,
		"a rollback whose Update names the old id": `
			create a P            => claim a
			update a b Q          => claim b
			update a c P rollback => undo b, restore a to 1
			delete b rollback     =>`,
		"a rollback whose Update names the new id": `
			create a P            => claim a
			update a b Q          => claim b
			update b c P rollback => claim c without removals
			delete b rollback     => undo b
			delete a rollback     => release a`,
		"a rollback goes back over amendments to the one with its properties": `
			create a P            => claim a
			update a b P 2        => amend a
			update a b P 3        => amend a
			update a b P rollback => restore a to 1
			delete a deleting     => release a`,
		"a deploy that changed only ServiceTimeout is rolled back too": `
			create a P            => claim a
			update a b P          => amend a
			update a b P rollback => restore a to 1`,
		"a cancelled Update with new properties is not its rollback": `
			create a P              => claim a
			update a b P 2 rollback => amend a`,
		"one with earlier properties looks like it, and the real one does the work again": `
			create a P              => claim a
			update a b P 2          => amend a
			update a b P rollback   => restore a to 1
			update a b P 2 rollback => amend a`,
		"an Update that CloudFormation never heard goes with the next": `
			create a P   => claim a
			update a b Q => claim b
			update a c R => undo b, claim c`,
		"or with the stack": `
			create a P        => claim a
			update a b Q      => claim b
			delete a deleting => release a, undo b`,
		"but in a later deploy's cleanup only the stack can tell": `
			create a P                => claim a
			update a b Q              => claim b
			delete a cleanup retrying => release a, watch the stack`,
		"a made-up id stands for the Create that was never heard": `
			create a P        => claim a
			delete ? rollback => undo a`,
		"but not for a retry that was": `
			create a P               => claim a
			create b P               => claim b
			delete ? cleanup holds:b => undo a`,
		"nor is the first try spared once the retry has been replaced": `
			create a P               => claim a
			create b P               => claim b
			update b c Q             => claim c
			delete ? cleanup holds:c => undo a`,
		"a Create that arrives after its Delete changes nothing": `
			delete ? rollback =>
			create a P late   => overtaken`,
		"an id that the table never knew": `
			delete a deleting => unknown
			update b c P      => claim c, unknown`,
	} {
		t.Run(name, func(t *testing.T) {
			r := &resource{now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), ids: map[string]string{"?": "made-up"}, events: map[int64]int{}}
			for line := range strings.Lines(strings.TrimSpace(lines)) {
				event, want, _ := strings.Cut(line, "=>")
				if got := r.play(strings.Fields(event)); got != strings.TrimSpace(want) {
					t.Fatalf("%s\n got: %s\nwant: %s", strings.TrimSpace(event), got, strings.TrimSpace(want))
				}
			}
		})
	}
}

type resource struct {
	owner.Record
	now time.Time
	// ids are physical ids by the story's names, and events are its lines by their Seq.
	ids    map[string]string
	events map[int64]int
}

func (r *resource) id(name string) string {
	return cmp.Or(r.ids[name], owner.Event{Key: owner.Digest(name)}.ClaimID())
}

func (r *resource) name(id string) string {
	for name, known := range r.ids {
		if known == id {
			return name
		}
	}
	return id
}

func (r *resource) play(words []string) string {
	previous := r.now
	r.now = r.now.Add(time.Hour)
	event := owner.Event{Key: owner.Digest(r.now), Sent: r.now, Received: r.now}
	event.Kind = map[string]owner.Kind{"create": owner.Create, "update": owner.Update, "delete": owner.Delete}[words[0]]
	if words = words[1:]; event.Kind != owner.Create {
		event.PhysicalID, words = r.id(words[0]), words[1:]
	}
	var spec attach.Spec
	if event.Kind != owner.Delete {
		r.ids[words[0]], spec.Policies, words = event.ClaimID(), []attach.Policy{attach.Policy(words[1])}, words[2:]
	}
	// Unless the story says otherwise, the event before this one was of the same deploy.
	deploy, properties, fails := owner.Deploy{Began: previous, Updated: previous}, fmt.Sprint(spec.Policies), false
	for _, word := range words {
		switch option, value, _ := strings.Cut(word, ":"); option {
		case "rollback":
			deploy.RollingBack = true
		case "deleting":
			deploy.Deleting = true
		case "cleanup":
			deploy.CleaningUp = true
		case "retrying":
			deploy.Updated = r.now
		case "holds":
			deploy.HeldID = r.id(value)
		case "fails":
			fails = true
		case "late":
			event.Sent = previous.Add(-time.Minute)
		default:
			properties += word
		}
	}
	if event.Properties = []string{properties}; !r.NeedsDeploy(event) {
		deploy = owner.Deploy{}
	}
	return r.serve(event, r.Begin(event, deploy, spec, ""), fails)
}

// serve says what the attempt would do, and finishes it.
func (r *resource) serve(event owner.Event, attempt *owner.Attempt, fails bool) string {
	r.events[attempt.Seq], attempt.Done = len(r.events)+1, map[string]int{}
	did := r.releases(attempt)
	switch name := r.name(attempt.Claim); {
	case attempt.Failure != "":
		did = append(did, "overtaken")
	case attempt.Claim == "":
	case attempt.Amendment != nil && attempt.Rollback:
		did = append(did, fmt.Sprint("restore ", name, " to ", r.events[attempt.Committed]))
	case attempt.Amendment != nil:
		did = append(did, "amend "+name)
	case attempt.Rollback:
		did = append(did, "claim "+name+" without removals")
	default:
		did = append(did, "claim "+name)
	}
	if fails {
		r.Fail(attempt, "it fails")
		did = append(did, r.releases(attempt)...)
	}
	if attempt.Unknown {
		did = append(did, "unknown")
	}
	if r.Finish(attempt, event).Unacknowledged {
		did = append(did, "watch the stack")
	}
	return strings.Join(did, ", ")
}

func (r *resource) releases(attempt *owner.Attempt) (did []string) {
	for _, claim := range r.Claims {
		if release := claim.Release; release != nil {
			attempt.Done[ledger.RequestID(claim.ID, release.Seq)] = 0
			did = append(did, map[bool]string{true: "undo ", false: "release "}[release.Rollback]+r.name(claim.ID))
		}
	}
	return did
}
