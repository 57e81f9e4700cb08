package plan_test

import "testing"

func TestOwnership(t *testing.T) {
	tell(t, []story{
		{name: "the last claim detaches", lines: `
			claim a P   => +P
			claim b P Q => +P +Q
			release a   =>
			release b   => -P -Q`},
		{name: "a name's letter case does not make another attachment", lines: `
			claim a Admin => +Admin
			claim b ADMIN => +ADMIN
			release a     =>
			release b     => -ADMIN`},
		{name: "Keep leaves what was there", lines: `
			hand +P
			claim a P => +P
			release a =>`},
		{name: "Adopt detaches it", lines: `
			hand +P
			claim a P adopt => +P
			release a       => -P`},
		{name: "Fail refuses it, but not a twin's", lines: `
			hand +P
			claim a Q P fail => fails: IfAlreadyAttached is Fail
			claim b Q        => +Q
			claim c Q fail   => +Q`},
		{name: "Keep beats Adopt when it goes first", lines: `
			hand +P
			claim a P       => +P
			claim b P adopt => +P
			release a       =>
			release b       =>`},
		{name: "Keep beats Adopt when it goes last", lines: `
			hand +P
			claim a P       => +P
			claim b P adopt => +P
			release b       =>
			release a       =>`},
		{name: "a resource may change its mind from Keep to Adopt", lines: `
			hand +P
			claim a1 P         => +P
			claim a2 P Q adopt => +Q
			release a1         =>
			release a2         => -P -Q`},
		{name: "what a rolled-back deploy adopted stays", lines: `
			hand +P
			claim a P Q adopt  => +P +Q
			release a rollback => -Q`},
		{name: "a failed claim takes back only its own", lines: `
			claim a P             => +P
			claim b P Q Missing R => +P +Q -Q fails: no such policy`},
		{name: "a round leaves alone what its request does not name", lines: `
			claim a P => +P
			hand -P
			claim b Q => +Q
			amend a P => +P`},
		{name: "a role made anew is not granted old claims, nor stripped for them", lines: `
			claim a P Q => +P +Q
			remake
			hand +P
			claim b R   => +R
			repair a    =>
			release a   =>`},
		{name: "but what another claim attached stays for them, and goes with them", lines: `
			claim a P => +P
			remake
			claim b P => +P
			release b =>
			release a => -P`},
		{name: "what was there, went, and was attached by us is ours", lines: `
			hand +P
			claim a P => +P
			hand -P
			amend a P => +P
			release a => -P`},
		{name: "a rollback is not held up by a policy that has been deleted", lines: `
			claim a P Missing rollback => +P`},
		{name: "its owner can ask again", lines: `
			hand +P
			claim a P => +P
			remake
			amend a P => +P
			release a => -P`},
		{name: "late and overdue requests change nothing", lines: `
			claim a P            => +P
			amend a P adopt late => fails: later event
			claim b Q overdue    => fails: in time`},
		{name: "a purpose that this planner does not know is not taken for attachments", lines: `
			claim a P purpose:assignments => fails: cannot hold a claim
			claim b P purpose:future      => fails: cannot hold a claim`},
		{name: "a claim can go and leave its attachments", lines: `
			claim a P       => +P
			release a leave =>
			claim b P       => +P
			release b       =>`},
	})
}

func TestYielding(t *testing.T) {
	tell(t, []story{
		{name: "with room, nothing yields", quota: 2, lines: `
			claim a1 P => +P
			claim a2 Q => +Q
			release a1 => -P`},
		{name: "at the quota the old one yields, and returns in a rollback", quota: 1, lines: `
			claim a1 P          => +P
			claim a2 Q          => -P +Q
			release a2 rollback => -Q +P
			release a1          => -P`},
		{name: "it returns when the update fails", quota: 1, lines: `
			claim a1 P         => +P
			claim a2 Q Missing => -P +Q -Q +P fails: no such policy`},
		{name: "what another owner claims never yields", quota: 1, lines: `
			claim a1 P => +P
			claim b P  => +P
			claim a2 Q => fails: quota`},
		{name: "nor does what would be kept", quota: 1, lines: `
			hand +P
			claim a1 P => +P
			claim a2 Q => fails: quota`},
		{name: "nor, to a rollback, what its deploy adopted", quota: 1, lines: `
			claim a1 P                => +P
			hand -P +Q
			claim a2 Q adopt          => +Q
			claim a3 P adopt rollback => fails: quota
			release a2 rollback       =>`},
		{name: "an adopted one that cannot return at once is still owed when its own claim is rolled back", quota: 1, lines: `
			hand +P
			claim a1 P adopt    => +P
			claim a2 Q          => -P +Q
			hand +X
			release a2 rollback => -Q fails: quota
			release a1 rollback => fails: quota
			hand -X
			release a2 rollback =>
			release a1 rollback => +P`},
		{name: "or if that claim is rolled back first", quota: 1, lines: `
			hand +P
			claim a1 P adopt    => +P
			claim a2 Q          => -P +Q
			release a1 rollback =>
			release a2 rollback => -Q +P`},
		{name: "but one of ours is not", quota: 1, lines: `
			claim a1 P          => +P
			claim a2 Q          => -P +Q
			release a1 rollback =>
			release a2 rollback => -Q`},
		{name: "a reference yields to its namesake", lines: `
			claim a1 old/P => +old/P
			claim b new/P  => fails: only one policy of a name
			claim a2 new/P => -old/P +new/P`},
	})
}

func TestExclusive(t *testing.T) {
	tell(t, []story{
		{name: "it removes only what nobody claims or excepts", lines: `
			hand +X +Audit1
			claim b Q                         => +Q
			claim a P exclusive except:Audit* => +P -X`},
		{name: "two lists add up", lines: `
			claim a P exclusive => +P
			claim b Q exclusive => +Q
			amend a P exclusive =>`},
		{name: "it names what it may not remove", removable: "X", lines: `
			hand +X +Deny
			claim a exclusive => -X left:Deny`},
		{name: "MaxRemovals changes nothing", lines: `
			hand +X +Y
			claim a P exclusive max:1 => fails: policy/X, arn:aws:iam::aws:policy/Y`},
		{name: "nothing is removed for a list that fails", lines: `
			hand +X
			claim a Missing exclusive => fails: no such policy`},
		{name: "on a full role the removals come first", quota: 2, lines: `
			hand +X +Y
			claim a P Q exclusive => -X +P -Y +Q`},
		{name: "a rollback puts back, a delete does not", lines: `
			hand +X
			claim a P exclusive => +P -X
			release a rollback  => -P +X
			claim b P exclusive => +P -X
			release b           => -P`},
		{name: "a rollback puts back only its own deploy's removals", lines: `
			hand +X
			claim a P exclusive                      => +P -X
			hand +Y
			amend a P exclusive committed:1          => -Y
			amend a P exclusive committed:1 rollback => +Y`},
		{name: "what is put back outlives a claim made meanwhile", lines: `
			hand +X
			claim a exclusive  => -X
			claim b X          => +X
			release a rollback =>
			release b          =>`},
		{name: "a list beats another resource's Keep, but not its own", lines: `
			hand +P +Q
			claim b Q           => +Q
			claim a P exclusive => +P
			release b           => -Q
			release a           =>`},
		{name: "and a rollback of the list puts back what went for its sake", lines: `
			hand +X
			claim b X           => +X
			claim a P exclusive => +P
			release b           => -X
			release a rollback  => -P +X`},
		{name: "an exclusive policy leaves only those who do not claim it", lines: `
			hand +P
			claim a evict:P    => -P
			release a rollback => +P
			claim b P          => +P
			claim c evict:P    =>`},
	})
}

func TestForceDetach(t *testing.T) {
	tell(t, []story{
		{name: "the last one detaches all that no other stack claims", lines: `
			hand +X
			claim other P   => +P
			claim s.own Q   => +Q
			claim s.a force =>
			claim s.b force =>
			release s.a     =>
			release s.b     => -Q -X`},
		{name: "without the tag it does nothing, and cannot be made", lines: `
			hand +X
			claim a force =>
			untag
			release a     =>
			claim b force => fails: lacks the tag`},
		{name: "a release that is served too late leaves the work to the next", lines: `
			hand +X
			claim a force     =>
			release a overdue => fails: in time
			release a         => -X`},
		{name: "a rollback spares an older role", lines: `
			hand +X
			claim a force      =>
			release a rollback =>`},
		{name: "it keeps to the allowed removals", removable: "X", lines: `
			hand +X +Deny
			claim a force =>
			release a     => -X left:Deny`},
	})
}

func TestBoundary(t *testing.T) {
	tell(t, []story{
		{name: "the newest is in force, and the one before returns", lines: `
			claim a1 B boundary => =B
			claim a2 C boundary => =C
			release a2 rollback => =B
			claim a3 C boundary => =C
			release a1          =>
			release a3          => =`},
		{name: "stacks may share one, but not contest it", lines: `
			claim a B boundary => =B
			claim b B boundary => =B
			claim c C boundary => fails: a/a claims
			release a          =>
			release b          => =`},
		{name: "an unclaimed one is replaced only with Adopt, and put back", lines: `
			hand =X
			claim a B boundary       => fails: set IfAlreadyAttached to Adopt
			claim b B boundary adopt => =B
			release b                => =X`},
		{name: "the same one, found in force, stays", lines: `
			hand =B
			claim a B boundary => =B
			release a          =>`},
		{name: "a rollback restores one set by hand, not the older claim's", lines: `
			claim a1 B boundary       => =B
			hand =Lockdown
			claim a2 C boundary adopt => =C
			release a2 rollback       => =Lockdown`},
		{name: "so does a rollback that makes a claim of its own", lines: `
			claim a1 B boundary          => =B
			hand =Lockdown
			claim a2 C boundary adopt    => =C
			claim a3 B boundary rollback => =Lockdown
			release a2 rollback          =>
			release a1                   =>`},
		{name: "and one that takes an amendment back", lines: `
			claim a B boundary                      => =B
			hand =Lockdown
			amend a B boundary adopt committed:1    => =B
			amend a B boundary rollback committed:1 => =Lockdown`},
		{name: "one set by hand meanwhile is not loosened", lines: `
			claim a B boundary => =B
			hand =Lockdown
			release a          =>`},
	})
}
