package awssim

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var (
	accountIDPattern = regexp.MustCompile(`^\d{12}$`)
	parentIDPattern  = regexp.MustCompile(`^(r-[0-9a-z]{4,32}|ou-[0-9a-z]{4,32}-[0-9a-z]{8,32})$`)

	errBadPattern = &Error{Code: "InvalidInputException", Message: "You provided a value that does not match the required pattern.", Reason: "INVALID_PATTERN"}
)

func (o *Org) serve(req *request) (object, error) {
	c := o.c
	switch {
	case c.behaviour.NoOrganization:
		return nil, fail("AWSOrganizationsNotInUseException", "Your account is not a member of an organization.")
	case req.Operation == "DescribeOrganization": // Any member may ask.
		owner := c.SSO.owner()
		return object{"Organization": object{"Id": organizationID, "Arn": o.arn("organization", ""), "FeatureSet": "ALL",
			"MasterAccountId": owner, "MasterAccountArn": o.arn("account", owner), "MasterAccountEmail": owner + "@example.com"}}, nil
	case c.SSO.owner() != c.Account && stateOf[Settings](c).NotDelegated:
		return nil, fail("AccessDeniedException", "You don't have permissions to access this resource.")
	}
	switch req.Operation {
	case "ListRoots":
		return o.page(req, "Roots", []string{RootID}, o.describeUnit)
	case "ListAccounts", "ListAccountsForParent", "ListOrganizationalUnitsForParent":
		return o.list(req)
	case "ListParents":
		return o.listParents(req)
	case "DescribeAccount":
		id := text(req.fields, "AccountId")
		if !accountIDPattern.MatchString(id) {
			return nil, errBadPattern
		}
		if account := o.lookUp(req, id); account != nil {
			return object{"Account": o.describeAccount(account)}, nil
		}
		return nil, errNoAccount
	case "DescribeOrganizationalUnit":
		id := text(req.fields, "OrganizationalUnitId")
		if !parentIDPattern.MatchString(id) || !strings.HasPrefix(id, "ou-") {
			return nil, errBadPattern
		}
		if _, exists := o.units[id]; exists {
			return object{"OrganizationalUnit": o.describeUnit(id)}, nil
		}
		return nil, fail("OrganizationalUnitNotFoundException", "You specified an organizational unit that doesn't exist.")
	}
	return nil, req.unknown()
}

func (o *Org) lookUp(req *request, id string) *OrgAccount {
	if account := o.accounts[id]; account != nil {
		return account.place.at(o.c.lookupTime(req.Call))
	}
	return nil
}

func (o *Org) list(req *request) (object, error) {
	seen, parent := o.c.readTime(req.Call), text(req.fields, "ParentId")
	account := func(id string) object { return o.describeAccount(o.accounts[id].place.at(seen)) }
	switch _, exists := o.units[parent]; {
	case req.Operation == "ListAccounts":
		return o.page(req, "Accounts", o.members.at(seen), account)
	case !parentIDPattern.MatchString(parent):
		return nil, errBadPattern
	case !exists:
		return nil, fail("ParentNotFoundException", "You specified a parent that doesn't exist.")
	case req.Operation == "ListAccountsForParent":
		return o.page(req, "Accounts", o.accountsIn[parent].at(seen), account)
	}
	return o.page(req, "OrganizationalUnits", o.unitsIn[parent].at(seen), o.describeUnit)
}

func (o *Org) listParents(req *request) (object, error) {
	id := text(req.fields, "ChildId")
	if !accountIDPattern.MatchString(id) && (!parentIDPattern.MatchString(id) || !strings.HasPrefix(id, "ou-")) {
		return nil, errBadPattern
	}
	parent := o.units[id].Parent
	if account := o.lookUp(req, id); account != nil {
		parent = account.Unit
	}
	if parent == "" {
		return nil, fail("ChildNotFoundException", "You specified a child that doesn't exist.")
	}
	return o.page(req, "Parents", []string{parent}, func(id string) object {
		if id == RootID {
			return object{"Id": id, "Type": "ROOT"}
		}
		return object{"Id": id, "Type": "ORGANIZATIONAL_UNIT"}
	})
}

func (o *Org) page(req *request, key string, ids []string, describe func(id string) object) (object, error) {
	const longest = 20
	asked, _ := strconv.Atoi(text(req.fields, "MaxResults"))
	if asked > longest {
		return nil, &Error{Code: "InvalidInputException", Message: "You provided a value that exceeds the maximum allowed.", Reason: "MAX_VALUE_EXCEEDED"}
	}
	ids, next := pageOfSize(o.c, req.Call, ids, text(req.fields, "NextToken"), min(cmp.Or(asked, longest), cmp.Or(o.c.behaviour.PageSize, longest)))
	return jsonPage(key, ids, next, describe), nil
}

func (o *Org) arn(kind, id string) string {
	return strings.TrimSuffix("arn:"+o.c.Partition+":organizations::"+o.c.SSO.owner()+":"+kind+"/"+organizationID+"/"+id, "/")
}

// arnOf takes the id of an account, a unit or the root.
func (o *Org) arnOf(id string) string {
	switch {
	case strings.HasPrefix(id, "r-"):
		return o.arn("root", id)
	case strings.HasPrefix(id, "ou-"):
		return o.arn("ou", id)
	}
	return o.arn("account", id)
}

func (o *Org) describeUnit(id string) object {
	// A stale list can show a unit that has since been deleted.
	return object{"Id": id, "Arn": o.arnOf(id), "Name": cmp.Or(o.units[id].Name, o.deletedUnits[id])}
}

func (o *Org) describeAccount(a *OrgAccount) object {
	out := object{"Id": a.ID, "Arn": o.arnOf(a.ID), "Name": a.Name, "Email": a.ID + "@example.com", "State": a.State,
		"JoinedMethod": "CREATED", "JoinedTimestamp": epoch(o.c.start)}
	if !o.c.behaviour.StatusRetired {
		out["Status"] = cmp.Or(map[AccountState]AccountState{Closed: Suspended, PendingActivation: Active}[a.State], a.State)
	}
	return out
}
