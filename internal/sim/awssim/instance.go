package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The faults of an instance's customer managed key, as an error's Reason names them.
const (
	KeyNotFound     = "KMS_NotFoundException"
	KeyAccessDenied = "KMS_AccessDeniedException"
	KeyThrottled    = "KMS_ThrottlingException"
	KeyDisabled     = "KMS_DisabledException"
	KeyInvalidState = "KMS_InvalidStateException"
	KeyInvalidUsage = "KMS_InvalidKeyUsageException"
)

// keyError has AWS's code and Reason. AWS's message is not known, so this one says nothing of the key.
func keyError(reason string) error {
	code := map[string]string{KeyNotFound: "ResourceNotFoundException", KeyAccessDenied: "AccessDeniedException", KeyThrottled: "ThrottlingException"}[reason]
	return &Error{Code: cmp.Or(code, "ValidationException"), Message: "The request could not be completed.", Reason: reason}
}

// owner returns the id of the organisation's management account. The mutex is held.
func (s *SSO) owner() string { return cmp.Or(s.c.behaviour.ManagementAccount, s.c.Account) }

// DeleteInstance deletes the instance with its permission sets. Calls that name it are then denied.
func (s *SSO) DeleteInstance(caller string) {
	s.lock()
	defer s.c.unlock()
	for _, set := range s.sets {
		for _, account := range slices.Clone(set.accounts[""].now()) {
			s.withdraw(caller, set, account)
		}
		_ = s.edit(caller, set, func(g *Grants) error { *g = Grants{}; return nil }) // This edit cannot fail.
	}
	s.sets, s.deleted = nil, true
}

func (s *SSO) listInstances(req *request) object {
	regions := []object{{"RegionName": s.Region, "IsPrimaryRegion": true, "Status": "ACTIVE"}}
	if replica := s.c.behaviour.ReplicaRegion; replica != "" {
		regions = append(regions, object{"RegionName": replica, "IsPrimaryRegion": false, "Status": "ACTIVE"})
	}
	var instances []object
	here := slices.ContainsFunc(regions, func(r object) bool { return r["RegionName"] == cmp.Or(req.region, s.c.Region) })
	if !s.deleted && (here || text(req.fields, "RegionScope") == "ALL_REGIONS") {
		instances = []object{{"InstanceArn": s.InstanceARN, "IdentityStoreId": IdentityStoreID, "OwnerAccountId": s.owner(),
			"Status": "ACTIVE", "PrimaryRegion": s.Region, "Regions": regions}}
	}
	return ssoPage(s, req, "Instances", instances)
}

const noSuchResource = "because the resource does not exist in this Region, no resource-based policies allow access, or a resource-based policy explicitly denies access"

// reachInstance refuses a call whose instance is elsewhere or gone, or cannot be decrypted.
func (s *SSO) reachInstance(req *request) error {
	b, instance, region := &s.c.behaviour, text(req.fields, "InstanceArn"), cmp.Or(req.region, s.c.Region)
	switch {
	case instance == s.InstanceARN && s.deleted:
		return s.deniedByResource(req, instance, noSuchResource)
	case instance == s.InstanceARN && region == b.ReplicaRegion:
		return fail(cmp.Or(b.ReplicaError, "ValidationException"), "The request could not be completed.")
	case instance != s.InstanceARN || region != s.Region:
		return fail("ResourceNotFoundException", "Could not find the instance %s in %s.", instance, req.region)
	case b.KeyFault != "":
		return keyError(b.KeyFault)
	case b.CustomerKey && !s.c.permits(req.from, s.decryption()):
		return keyError(KeyAccessDenied)
	case b.PermissionSetsDisabled:
		return fail("ValidationException", "The operation is not supported for this Identity Center instance.")
	}
	return nil
}

// decryption is what Identity Center asks of KMS in the caller's name.
func (s *SSO) decryption() need {
	return need{
		action: "kms:Decrypt", resource: fmt.Sprintf("arn:%s:kms:%s:%s:key/1234abcd-12ab-34cd-56ef-1234567890ab", s.c.Partition, s.Region, s.owner()),
		keys: map[string]string{
			"kms:viaservice": "sso." + s.Region + ".amazonaws.com", "kms:encryptioncontext:aws:sso:instance-arn": s.InstanceARN,
			"aws:requestedregion": s.Region, "aws:principalaccount": s.c.Account, "aws:resourceaccount": s.owner(),
		},
	}
}

func (s *SSO) deniedByResource(req *request, resource, why string) error {
	return fail("AccessDeniedException", "User: %s is not authorized to perform: sso:%s on resource: %s %s", s.c.identity(req.from), req.Operation, resource, why)
}

// mayChange refuses a delegated administrator any change to a set that is in the management account.
func (s *SSO) mayChange(req *request, set *permissionSet) error {
	if set.roles[s.owner()] != nil && s.owner() != s.c.Account {
		return s.deniedByResource(req, set.arn, "with an explicit deny in a resource-based policy")
	}
	return nil
}

// roleWork is what Identity Center does to a set's role: these IAM actions, and a change of its policies.
type roleWork struct{ actions, from, to []string }

// deniedInManagementAccount gives the failure of a provisioning or an assignment there, where
// Identity Center changes the set's role with the caller's own permissions.
func (s *SSO) deniedInManagementAccount(caller *process, set *permissionSet, requestID string, work roleWork) string {
	iam, name := s.c.IAM, set.roleName(s.c.Account)
	path := "/aws-reserved/sso.amazonaws.com/"
	if s.Region != "us-east-1" {
		path += s.Region + "/"
	}
	role, provider := iam.arn("role", path, name), iam.arn("saml-provider", "/", "AWSSSO_0123456789abcdef_DO_NOT_DELETE")
	needs := []need{{action: "iam:GetSAMLProvider", resource: provider}, {action: "iam:ListRolePolicies", resource: role}}
	if s.c.behaviour.CertificateRolledOver {
		needs = append(needs, need{action: "iam:UpdateSAMLProvider", resource: provider})
	}
	differences := func(action string, policies, others []string) {
		for _, policy := range policies {
			if slices.Contains(others, policy) {
				continue
			}
			if isReference(policy) {
				policy = iam.arn("policy", policy, "")
			}
			needs = append(needs, need{action: action, resource: role, keys: map[string]string{"iam:policyarn": policy}})
		}
	}
	for _, action := range work.actions {
		needs = append(needs, need{action: "iam:" + action, resource: role})
	}
	differences("iam:AttachRolePolicy", work.to, work.from)
	differences("iam:DetachRolePolicy", work.from, work.to)
	for _, n := range needs {
		keys := s.c.globalKeys(s.c.Region)
		maps.Copy(keys, n.keys)
		n.keys, keys["aws:viaawsservice"] = keys, "true"
		if !s.c.permits(caller, n) {
			return fmt.Sprintf("Received a 403 status error: Access denied by IAM. Please check your policy, or wait for role propagation to complete. "+
				"IAM Error: User: %s is not authorized to perform: %s on resource: %s (Service: AmazonIdentityManagement; Status Code: 403; Error Code: AccessDenied; Request ID: %s; Proxy: null)",
				s.c.identity(caller), n.action, strings.Replace(n.resource, role, "role "+name, 1), requestID)
		}
	}
	return ""
}
