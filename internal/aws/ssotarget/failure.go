package ssotarget

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssoadmin/types"

	"github.com/policylatch/policylatch/internal/aws/refusal"
	"github.com/policylatch/policylatch/internal/core/attach"
	"github.com/policylatch/policylatch/internal/core/targets"
)

// A provisioning's FailureReason is only text, and it quotes the names of
// policies, roles and permission sets. No such name or path can hold a space,
// and each pattern here spans several of AWS's words, so no name can match one.
//
// The sentences are as users report them (assumption failure-reasons). One that
// AWS rewords becomes Unexplained, which blames nothing.
var (
	missingPolicy = regexp.MustCompile(`Not supported policy arn:([a-z-]+):iam::(aws|\d{12}):policy(/(?:\S*/)?)([\w+=,.@-]+)`)
	roleFull      = regexp.MustCompile(`Cannot exceed quota for PoliciesPerRole\b`)
	accountClosed = regexp.MustCompile(`Obtaining permissions to manage your AWS account '\d{12}' (?:takes|is taking) longer than usual`)
	deniedByIAM   = regexp.MustCompile(`status error: Access denied by IAM\b`)
	namedAccount  = regexp.MustCompile(`(?: AWS account '?| in account | User: arn:[a-z-]+:(?:sts|iam)::)(\d{12})\b`)
)

// failed reads a provisioning whose status is FAILED.
func failed(status *types.PermissionSetProvisioningStatus) targets.Provisioning {
	id, reason := aws.ToString(status.RequestId), aws.ToString(status.FailureReason)
	state := targets.Provisioning{
		ID: id, Done: true, Account: aws.ToString(status.AccountId),
		Failure: strings.TrimSpace(reason + " (provisioning " + id + ")"),
	}
	if named := namedAccount.FindStringSubmatch(reason); named != nil {
		state.Account = named[1]
	}
	switch missing := missingPolicy.FindStringSubmatch(reason); {
	case deniedByIAM.MatchString(reason):
		state.Cause = targets.Denied
	case missing != nil:
		// A name may end in a full stop too, so only the sentence's own is dropped.
		partition, account, path, name := missing[1], missing[2], missing[3], strings.TrimSuffix(missing[4], ".")
		state.Cause = targets.MissingPolicy
		if account == "aws" {
			state.Policy = attach.Policy("arn:" + partition + ":iam::aws:policy" + path + name)
		} else {
			state.Policy, state.Account = attach.Reference(partition, path, name), account
		}
	case roleFull.MatchString(reason):
		state.Cause = targets.RoleFull
	case accountClosed.MatchString(reason):
		state.Cause = targets.AccountClosed
	}
	state.Advice = advice(state) + " " + refusal.TryAgain
	return state
}

func advice(state targets.Provisioning) string {
	account := "one of the set's accounts"
	if state.Account != "" {
		account = "account " + state.Account
	}
	switch state.Cause {
	case targets.MissingPolicy:
		if !state.Policy.IsReference() {
			return fmt.Sprintf("AWS no longer offers %s, or not in %s. Take it off the set.", state.Policy, account)
		}
		return fmt.Sprintf("The policy %s, with the path %s, does not exist in %s. Create it in every account that has the set.",
			state.Policy.Name(), state.Policy.Path(), account)
	case targets.RoleFull:
		return fmt.Sprintf(`The set's role in %s is at its quota of managed policies. Raise the IAM quota "Managed policies per role" there, `+
			"or take a policy off the set.", account)
	case targets.AccountClosed:
		return fmt.Sprintf("This usually means that %s is closed or suspended, which waiting does not mend. "+
			"Add %s to the provider's SkipAccounts, or remove the set's assignments there.", account, cmp.Or(state.Account, "it"))
	case targets.Denied:
		return "The set is probably assigned in the organization's management account, where a provisioning needs IAM permissions of the caller's. " +
			"Set the provider's ProvisionManagementAccount to true; if it is, allow the action that AWS names."
	}
	return fmt.Sprintf("If this keeps happening, provision the set in the Identity Center console to see what is wrong in %s, "+
		"and mend that or add the account to the provider's SkipAccounts.", account)
}
