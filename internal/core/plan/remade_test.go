package plan_test

import (
	"testing"
)

func TestAnOldClaimHasNoSayOnARoleMadeAnew(t *testing.T) {
	tell(t, []story{
		{name: "its boundary does not take the place of the role's own", lines: `
			claim a1 Wide boundary    => =Wide
			remake
			hand =Lockdown
			claim a2 C boundary adopt => =C
			release a2                => =Lockdown`},
		{name: "nor return in a rollback", lines: `
			claim a1 B boundary => =B
			remake
			claim a2 C boundary => =C
			release a2 rollback => =`},
		{name: "but a twin's stays in force for it, and goes with it", lines: `
			claim a B boundary => =B
			remake
			claim b B boundary => =B
			release b          =>
			release a          => =`},
		{name: "and then holds against its stack's older claim, as it did before", lines: `
			claim s.a A boundary => =A
			claim s.b B boundary => =B
			remake
			claim s.c B boundary => =B
			release s.c rollback =>
			amend s.a A boundary => =B
			release s.b          => =A`},
		{name: "nor does it make one set by hand ours", lines: `
			claim a1 B boundary => =B
			remake
			claim a2 C boundary => =C
			hand =B
			claim a3 D boundary => fails: no resource set`},
		{name: "nor keep alive a boundary that has gone", lines: `
			claim a1 B boundary       => =B
			remake
			hand =X
			claim a2 C boundary adopt => =C
			release a2                => =X
			hand =
			claim a3 C boundary       => =C
			release a3                => =`},
		{name: "what it held on the new role returns after a yield", quota: 1, lines: `
			claim a1 P          => +P
			remake
			claim a2 P          => +P
			claim a3 Q          => -P +Q
			release a2 rollback =>
			release a3 rollback => -Q +P
			release a1          => -P`},
		{name: "and so does what a person attached there", quota: 1, lines: `
			claim a1 P adopt    => +P
			remake
			hand +P
			claim b P adopt     => +P
			release b rollback  =>
			claim a2 Q          => -P +Q
			release a2 rollback => -Q +P`},
		{name: "it does not take what was attached by hand", lines: `
			claim a P => +P
			remake
			claim b Q => +Q
			release b => -Q
			hand +P
			release a =>`},
		{name: "it adopts nothing", lines: `
			claim a P adopt    => +P
			remake
			hand +P
			claim b P          => +P
			release a          =>
			release b rollback =>`},
		{name: "an amendment that fails leaves nothing", lines: `
			claim a P Q       => +P +Q
			remake
			amend a P Missing => +P -P fails: no such policy
			repair a          =>`},
	})
}

func TestAStaleReadShowsTheDeletedRole(t *testing.T) {
	tell(t, []story{
		{name: "a new claim is the new role's", lines: `
			hand +P
			claim a P Q => +P +Q
			hand -P
			remake
			stale
			claim b P R => +P +R
			repair a    =>
			release b   => -R
			release a   => -P`},
		{name: "so is an amended one", lines: `
			claim a P => +P
			hand -P
			remake
			stale
			amend a P => +P
			release a => -P`},
		{name: "what a failed amendment attached goes with the claim", lines: `
			claim a P Q       => +P +Q
			hand -P -Q
			remake
			stale
			amend a P Missing => +P fails: no such policy
			release a         => -P`},
		{name: "a repair does not make a claim the new role's", lines: `
			claim a Admin => +Admin
			remake
			stale
			repair a      => +Admin
			hand -Admin
			repair a      =>`},
		{name: "a rollback does not grant what the old role had", lines: `
			hand +Admin
			claim a P           => +P
			remake
			stale
			claim b Q exclusive => +Q
			release b rollback  => -Q`},
		{name: "ForceDetach acts", lines: `
			claim a P     => +P
			remake
			stale
			claim b force =>
			hand +X
			release b     => -X`},
		{name: "a boundary goes with its claim", lines: `
			claim a P          => +P
			remake
			stale
			claim b B boundary => =B
			release b          => =`},
		{name: "but stays rather than give way to the old role's", lines: `
			hand =Wide
			claim a B boundary adopt => =B
			hand =Wide
			remake
			stale
			amend a B boundary adopt => =B
			release a                =>`},
	})
}
