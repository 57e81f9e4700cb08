package awssim

import (
	"cmp"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

var principalIDPattern = regexp.MustCompile(`^([0-9a-f]{10}-|)[A-Fa-f0-9]{8}-[A-Fa-f0-9]{4}-[A-Fa-f0-9]{4}-[A-Fa-f0-9]{4}-[A-Fa-f0-9]{12}$`)

func notInDirectory(resourceType string) error {
	return &Error{Code: "ResourceNotFoundException", Message: resourceType + " not found.", ResourceType: resourceType}
}

func invalid(field, value, constraint string) error {
	return fail("ValidationException", "1 validation error detected: Value '%s' at '%s' failed to satisfy constraint: Member must %s", value, field, constraint)
}

func checkPrincipalID(field, id string) error {
	if !principalIDPattern.MatchString(id) {
		return invalid(field, id, "satisfy regular expression pattern: "+strings.Trim(principalIDPattern.String(), "^$"))
	}
	return nil
}

func (d *Directory) arn() string {
	return "arn:" + d.c.Partition + ":identitystore::" + d.c.SSO.owner() + ":identitystore/" + IdentityStoreID
}

// reach refuses a call whose store is elsewhere or gone, or cannot be decrypted.
func (d *Directory) reach(req *request) error {
	s, b, region := d.c.SSO, &d.c.behaviour, cmp.Or(req.region, d.c.Region)
	decryption := s.decryption()
	decryption.keys["kms:viaservice"], decryption.keys["kms:encryptioncontext:aws:identitystore:identitystore-arn"] = "identitystore."+region+".amazonaws.com", d.arn()
	delete(decryption.keys, "kms:encryptioncontext:aws:sso:instance-arn")
	switch {
	case s.deleted || text(req.fields, "IdentityStoreId") != IdentityStoreID || region != s.Region && region != b.ReplicaRegion:
		return notInDirectory("IDENTITY_STORE")
	case cmp.Or(b.DirectoryKeyFault, b.KeyFault) != "":
		return keyError(cmp.Or(b.DirectoryKeyFault, b.KeyFault))
	case b.CustomerKey && !d.c.permits(req.from, decryption):
		return keyError(KeyAccessDenied)
	}
	return nil
}

// subject returns the kind and the id, if it gives one, of what a call is about.
func (d *Directory) subject(req *request) (Kind, string) {
	if strings.Contains(req.Operation, "User") || strings.HasSuffix(req.Operation, "ForMember") {
		return User, text(req.fields, "UserId") + text(child(req.fields, "MemberId"), "UserId")
	}
	return Group, text(req.fields, "GroupId")
}

func soughtName(fields object) (attribute, name string) {
	unique := child(child(fields, "AlternateIdentifier"), "UniqueAttribute")
	return text(unique, "AttributePath"), text(unique, "AttributeValue")
}

func (d *Directory) serve(req *request) (object, error) {
	if err := d.reach(req); err != nil {
		return nil, err
	}
	kind, id := d.subject(req)
	seen := d.c.readTime(req.Call)
	switch req.Operation {
	case "GetGroupId", "GetUserId":
		return d.getID(req, kind)
	case "ListGroups", "ListUsers":
		return d.page(req, string(kind)+"s", d.ids[string(kind)].at(seen), func(id string) object { return d.describe(d.identities[id].at(seen)) })
	case "DescribeGroup", "DescribeUser", "ListGroupMemberships", "ListGroupMembershipsForMember":
	default:
		return nil, req.unknown()
	}
	if err := checkPrincipalID(strings.ToLower(string(kind))+"Id", id); err != nil {
		return nil, err
	}
	identity := d.identities[id].at(d.c.lookupTime(req.Call))
	switch {
	case identity == nil || identity.Kind != kind:
		return nil, notInDirectory(principalType(kind))
	case req.Operation == "ListGroupMemberships":
		return d.page(req, "GroupMemberships", d.members[id].at(seen), func(user string) object { return describeMembership(id, user) })
	case req.Operation == "ListGroupMembershipsForMember":
		return d.page(req, "GroupMemberships", d.groupsOf[id].at(seen), func(group string) object { return describeMembership(group, id) })
	}
	return d.describe(identity), nil
}

func (d *Directory) getID(req *request, kind Kind) (object, error) {
	attribute, name := soughtName(req.fields)
	switch {
	case d.c.behaviour.NameLookupError != "":
		return nil, fail(d.c.behaviour.NameLookupError, "The request could not be completed.")
	case !strings.EqualFold(attribute, map[Kind]string{Group: "displayName", User: "userName"}[kind]):
		return nil, fail("ValidationException", "The attribute path %s is not supported.", attribute)
	case name == "" || utf8.RuneCountInString(name) > 1024:
		return nil, invalid("attributeValue", name, "have length between 1 and 1024")
	}
	id := d.find(kind, name, d.c.lookupTime(req.Call), d.c.behaviour.NamesIgnoreCase)
	if id == "" {
		return nil, notInDirectory(principalType(kind))
	}
	return object{"IdentityStoreId": IdentityStoreID, string(kind) + "Id": id}, nil
}

func (d *Directory) page(req *request, key string, ids []string, describe func(string) object) (object, error) {
	if err := checkPageSize(req); err != nil {
		return nil, err
	}
	ids, next := page(d.c, req.Call, ids, text(req.fields, "NextToken"), text(req.fields, "MaxResults"))
	return jsonPage(key, ids, next, describe), nil
}

func (d *Directory) describe(identity *Identity) object {
	out := object{"IdentityStoreId": IdentityStoreID, string(identity.Kind) + "Id": identity.ID, "DisplayName": identity.Name,
		"CreatedAt": epoch(d.identities[identity.ID][0].since)}
	if identity.Kind == User {
		out["UserName"], out["DisplayName"], out["UserStatus"] = identity.Name, cmp.Or(identity.DisplayName, identity.Name), "ENABLED"
	}
	return out
}

func describeMembership(group, user string) object {
	return object{"IdentityStoreId": IdentityStoreID, "GroupId": group, "MemberId": object{"UserId": user}, "MembershipId": uuid(hash(group, user), hash(user, group))}
}

// resources are what IAM authorises a call by.
func (d *Directory) resources(req *request) []string {
	kind, id := d.subject(req)
	if _, name := soughtName(req.fields); name != "" {
		id = d.find(kind, name, time.Now(), true)
	}
	prefix := "arn:" + d.c.Partition + ":identitystore:::"
	arns := []string{d.arn(), prefix + strings.ToLower(string(kind)) + "/" + cmp.Or(id, "*")}
	if strings.Contains(req.Operation, "Memberships") {
		arns = append(arns, prefix+"membership/*")
	}
	return arns
}
