package lookup_test

import (
	"testing"
	"time"

	"github.com/policylatch/policylatch/internal/sim/awssim"
	"github.com/policylatch/policylatch/internal/spec/props"
)

func TestAMissingKeyIsNotAMissingSet(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.must(w.SSO.CreatePermissionSet("Developer"))
		w.Intercept(func(call awssim.Call) awssim.Fault {
			if call.Operation == "DescribePermissionSet" {
				w.SetBehaviour(func(b *awssim.Behaviour) { b.KeyFault = awssim.KeyNotFound })
			}
			return awssim.Fault{}
		})
		w.refused(props.PermissionSetType, onSet("Developer", managed+"P"), props.PermissionSetName, "cannot use its KMS key")
		w.equal(1, w.calls()["ListPermissionSets"])
	})
}

func TestALookupInAReplicaRegionNamesThePrimary(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		w.SSO.Region = "eu-north-1"
		w.SetBehaviour(func(b *awssim.Behaviour) { b.ReplicaRegion = w.Region })
		w.refused(props.PermissionSetType, onSet("Developer", managed+"P"), props.PermissionSetName, "IdentityCenterRegion to eu-north-1")
	})
}

func TestALookupOutlastsASlowTable(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(w *world) {
		arn, err := w.SSO.CreatePermissionSet("Developer")
		w.must(nil, err)
		began := time.Now()
		w.Intercept(func(call awssim.Call) (fault awssim.Fault) {
			if since := time.Since(began); call.Service == "dynamodb" && since < time.Minute || call.Operation == "UpdateItem" && since < 2*time.Minute {
				fault.Code = "ProvisionedThroughputExceededException"
			}
			return fault
		})
		w.equal(arn, w.spec(props.PermissionSetType, onSet("Developer", managed+"P")).Targets[0].Name)
	})
}
