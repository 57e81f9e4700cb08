package awssim

import (
	"slices"
	"strings"
	"time"
)

func init() {
	for name, serve := range map[string]func(*SSO, *request) (object, error){
		"CreateAccountAssignment":                 (*SSO).serveOperation,
		"DeleteAccountAssignment":                 (*SSO).serveOperation,
		"DescribeAccountAssignmentCreationStatus": (*SSO).describeOperation,
		"DescribeAccountAssignmentDeletionStatus": (*SSO).describeOperation,
		"ListAccountAssignmentCreationStatus":     (*SSO).listOperations,
		"ListAccountAssignmentDeletionStatus":     (*SSO).listOperations,
		"ListAccountAssignments":                  (*SSO).listAssignments,
		"ListAccountAssignmentsForPrincipal":      (*SSO).listForPrincipal,
		"ListPermissionSetsProvisionedToAccount":  (*SSO).listSetsInAccount,
	} {
		handle("sso", name, func(c *Cloud, req *request) (object, error) {
			if err := c.SSO.reachInstance(req); err != nil {
				return nil, err
			}
			if err := checkPageSize(req); err != nil {
				return nil, err
			}
			return serve(c.SSO, req)
		})
	}
}

func (req *request) assignee() (Kind, string, error) {
	given, id := text(req.fields, "PrincipalType"), text(req.fields, "PrincipalId")
	kind := map[string]Kind{"USER": User, "GROUP": Group}[given]
	if kind == "" {
		return "", "", invalid("principalType", given, "satisfy enum value set: [USER, GROUP]")
	}
	return kind, id, checkPrincipalID("principalId", id)
}

// setInAccount returns the set that a call names, and the account in one of its fields.
func (s *SSO) setInAccount(req *request, field string) (*permissionSet, string, error) {
	account := text(req.fields, field)
	if !accountIDPattern.MatchString(account) {
		return nil, "", invalid(strings.ToLower(field[:1])+field[1:], account, `satisfy regular expression pattern: \d{12}`)
	}
	set, err := s.named(req)
	return set, account, err
}

func (s *SSO) serveOperation(req *request) (object, error) {
	kind, id, err := req.assignee()
	if err != nil {
		return nil, err
	}
	if target := text(req.fields, "TargetType"); target != "AWS_ACCOUNT" {
		return nil, invalid("targetType", target, "satisfy enum value set: [AWS_ACCOUNT]")
	}
	set, account, err := s.setInAccount(req, "TargetId")
	if err != nil {
		return nil, err
	}
	op, err := s.begin(req, set, Assignment{set.arn, account, kind, id}, req.Operation == "DeleteAccountAssignment")
	if err != nil {
		return nil, err
	}
	return op.describe(), nil
}

func (op *assignmentOperation) describe() object {
	out := object{"RequestId": op.id, "Status": op.status, "PermissionSetArn": op.Set, "TargetId": op.Account, "TargetType": "AWS_ACCOUNT",
		"PrincipalType": principalType(op.Kind), "PrincipalId": op.Principal, "CreatedDate": epoch(op.start)}
	if op.status == failed {
		out["FailureReason"] = op.reason
	}
	return object{"AccountAssignment" + op.kind() + "Status": out}
}

// operationKind is Creation or Deletion, for a status call.
func (req *request) operationKind() string {
	_, kind, _ := strings.Cut(strings.TrimSuffix(req.Operation, "Status"), "AccountAssignment")
	return kind
}

func (s *SSO) describeOperation(req *request) (object, error) {
	id := text(req.fields, "AccountAssignment"+req.operationKind()+"RequestId")
	op := s.operations[id]
	if op == nil || op.kind() != req.operationKind() || time.Since(op.start) < s.c.behaviour.StatusNotFoundFor {
		return nil, fail("ResourceNotFoundException", "Could not find the request %s.", id)
	}
	return op.describe(), nil
}

func (s *SSO) listOperations(req *request) (object, error) {
	kind, seen := req.operationKind(), s.c.readTime(req.Call)
	ids := s.operationIDs[kind+text(child(req.fields, "Filter"), "Status")].at(seen)
	return describedPage(s, req, "AccountAssignments"+kind+"Status", ids, func(id string) object {
		op := s.operations[id]
		out := object{"RequestId": id, "Status": op.status, "CreatedDate": epoch(op.start)}
		if op.end.After(seen) {
			out["Status"] = inProgress
		}
		return out
	}), nil
}

func (a Assignment) describe() object {
	return object{"AccountId": a.Account, "PermissionSetArn": a.Set, "PrincipalType": principalType(a.Kind), "PrincipalId": a.Principal}
}

func (s *SSO) listAssignments(req *request) (object, error) {
	set, account, err := s.setInAccount(req, "AccountId")
	if err != nil {
		return nil, err
	}
	return describedPage(s, req, "AccountAssignments", set.assigned[account].at(s.c.readTime(req.Call)), func(entry string) object {
		return set.assignment(account, entry).describe()
	}), nil
}

func (s *SSO) listForPrincipal(req *request) (object, error) {
	kind, id, err := req.assignee()
	switch {
	case err != nil:
		return nil, err
	case s.owner() != s.c.Account:
		return nil, s.deniedByResource(req, s.InstanceARN, "because no resource-based policy allows the sso:"+req.Operation+" action")
	}
	seen, only := s.c.readTime(req.Call), text(child(req.fields, "Filter"), "AccountId")
	var found []Assignment
	add := func(kind Kind, id string) {
		for _, entry := range s.byPrincipal[principalEntry(kind, id)].at(seen) {
			if account, set, _ := strings.Cut(entry, " "); only == "" || only == account {
				found = append(found, Assignment{set, account, kind, id})
			}
		}
	}
	add(kind, id)
	if !s.c.behaviour.PrincipalListOmitsGroups {
		for _, group := range s.c.Directory.groupsOf[id].at(seen) {
			add(Group, group)
		}
	}
	return describedPage(s, req, "AccountAssignments", found, Assignment.describe), nil
}

func (s *SSO) listSetsInAccount(req *request) (object, error) {
	status, err := provisioningStatus(req)
	if err != nil {
		return nil, err
	}
	return ssoPage(s, req, "PermissionSets", s.setsIn[text(req.fields, "AccountId")+status].at(s.c.readTime(req.Call))), nil
}

func (s *SSO) listAccounts(req *request, set *permissionSet) (object, error) {
	status, err := provisioningStatus(req)
	if err != nil {
		return nil, err
	}
	accounts := set.accounts[status].at(s.c.readTime(req.Call))
	if status == latestNotProvisioned && s.c.behaviour.ClosedNotOutdated {
		accounts = slices.DeleteFunc(slices.Clone(accounts), s.c.Org.closed)
	}
	return ssoPage(s, req, "AccountIds", accounts), nil
}

func provisioningStatus(req *request) (string, error) {
	status := text(req.fields, "ProvisioningStatus")
	if status != "" && status != latestProvisioned && status != latestNotProvisioned {
		return "", invalid("provisioningStatus", status, "satisfy enum value set: ["+latestProvisioned+", "+latestNotProvisioned+"]")
	}
	return status, nil
}
