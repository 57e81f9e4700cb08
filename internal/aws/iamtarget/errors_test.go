package iamtarget

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

func TestOnlyAnAWSPolicyIsSuspectedOfBeingDeprecated(t *testing.T) {
	for policy, suspected := range map[attach.Policy]bool{"arn:aws:iam::aws:policy/Old": true, "arn:aws:iam::123456789012:policy/Old": false} {
		err := classify(attach.Target{Kind: attach.Role, Name: "app"}, targets.Change{Action: targets.Attach, Policy: policy}, &types.NoSuchEntityException{})
		if refusal := targets.AsRefusal(err); refusal == nil || refusal.Cause != targets.NotFound || strings.Contains(refusal.Reason, "deprecated") != suspected {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}
