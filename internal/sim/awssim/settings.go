package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Settings are parts of the account that its management APIs show and that change
// nothing else in the simulator. The zero value is as the project's template leaves them.
type Settings struct {
	// Of every table.
	NoTTL, NoRecovery, NoDeletionProtection bool
	// AccountConcurrency is Lambda's unreserved concurrency; default 1000.
	AccountConcurrency int
	// MappingState is that of every queue's event source mapping; default Enabled.
	MappingState string
	// NotDelegated leaves this account off the delegated administrators, so that as a member it cannot list the organisation.
	NotDelegated bool

	regions map[string]OtherRegion
}

// OtherRegion is what can be read of an enabled region besides the Cloud's own. Nothing runs there.
type OtherRegion struct {
	// Functions are their environments, by name.
	Functions map[string]map[string]string
	Tables    []string
}

// Configure edits the Settings. edit must not call the Cloud.
func (c *Cloud) Configure(edit func(*Settings)) {
	c.mu.Lock()
	defer c.unlock()
	edit(stateOf[Settings](c))
}

// EnableRegion adds a region to the account, or replaces what it holds.
func (c *Cloud) EnableRegion(name string, region OtherRegion) {
	c.Configure(func(s *Settings) {
		regions := map[string]OtherRegion{}
		maps.Copy(regions, s.regions)
		regions[name], s.regions = region, regions
	})
	c.Handle("lambda", "GetFunctionConfiguration", func(r Request) (map[string]any, error) {
		var region OtherRegion
		var other bool
		c.Configure(func(s *Settings) { region, other = s.regions[r.Region] })
		arn := fmt.Sprintf("arn:%s:lambda:%s:%s:function:%s", c.Partition, r.Region, c.Account, r.Resource)
		switch environment, exists := region.Functions[r.Resource]; {
		case !other:
			return nil, ErrPass
		case !exists:
			return nil, fail("ResourceNotFoundException", "Function not found: %s", arn)
		default:
			return object{"FunctionName": r.Resource, "FunctionArn": arn, "Timeout": 900, "State": "Active", "Environment": object{"Variables": environment}}, nil
		}
	})
}

func init() {
	handleREST("account", "ListRegions", "POST /listRegions", listRegions)
	handle("dynamodb", "DescribeTable", describingTable("ResourceNotFoundException", func(s *Settings, name string) object {
		return object{"Table": object{
			"TableName": name, "TableStatus": "ACTIVE", "DeletionProtectionEnabled": !s.NoDeletionProtection,
			"KeySchema":            []object{{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}},
			"AttributeDefinitions": []object{{"AttributeName": "pk", "AttributeType": "S"}, {"AttributeName": "sk", "AttributeType": "S"}},
		}}
	}))
	handle("dynamodb", "DescribeTimeToLive", describingTable("ResourceNotFoundException", func(s *Settings, _ string) object {
		if s.NoTTL {
			return object{"TimeToLiveDescription": object{"TimeToLiveStatus": "DISABLED"}}
		}
		return object{"TimeToLiveDescription": object{"TimeToLiveStatus": "ENABLED", "AttributeName": "ttl"}}
	}))
	handle("dynamodb", "DescribeContinuousBackups", describingTable("TableNotFoundException", func(s *Settings, _ string) object {
		recovery := object{"PointInTimeRecoveryStatus": map[bool]string{false: "ENABLED", true: "DISABLED"}[s.NoRecovery]}
		return object{"ContinuousBackupsDescription": object{"ContinuousBackupsStatus": "ENABLED", "PointInTimeRecoveryDescription": recovery}}
	}))
	handle("sso", "DescribeInstance", describeInstance)
	handle("organizations", "ListDelegatedAdministrators", listDelegates)
	for _, kind := range []Kind{Role, User, Group} {
		handle("iam", "List"+string(kind)+"s", func(c *Cloud, req *request) (object, error) { return c.IAM.listPrincipals(req, kind), nil })
	}
}

func listRegions(c *Cloud, req *request) (object, error) {
	var regions []object
	for _, name := range append(slices.Sorted(maps.Keys(stateOf[Settings](c).regions)), c.Region) {
		regions = append(regions, object{"RegionName": name, "RegionOptStatus": "ENABLED_BY_DEFAULT"})
	}
	return ssoPage(c.SSO, req, "Regions", regions), nil // The two services page alike.
}

// describingTable serves a read of a table's settings. missing is that call's code for a table that does not exist.
func describingTable(missing string, describe func(s *Settings, name string) object) operation {
	return func(c *Cloud, req *request) (object, error) {
		s, name := stateOf[Settings](c), text(req.fields, "TableName")
		name = name[strings.LastIndex(name, "/")+1:]
		exists := c.DynamoDB.HasTable(name)
		if region, other := s.regions[req.region]; other {
			exists = slices.Contains(region.Tables, name)
		}
		if !exists {
			return nil, fail(missing, "Requested resource not found: Table: %s not found", name)
		}
		return describe(s, name), nil
	}
}

func describeInstance(c *Cloud, req *request) (object, error) {
	s := c.SSO
	if text(req.fields, "InstanceArn") != s.InstanceARN || s.deleted {
		return nil, s.reachInstance(req)
	}
	key := object{"KeyType": "AWS_OWNED_KMS_KEY", "EncryptionStatus": "ENABLED"}
	if c.behaviour.CustomerKey {
		key["KeyType"], key["KmsKeyArn"] = "CUSTOMER_MANAGED_KEY", s.decryption().resource
	}
	return object{"InstanceArn": s.InstanceARN, "IdentityStoreId": IdentityStoreID, "OwnerAccountId": s.owner(), "PrimaryRegion": s.Region, "Status": "ACTIVE",
		"EncryptionConfigurationDetails": key, "PermissionSetsEnabled": !c.behaviour.PermissionSetsDisabled}, nil
}

func listDelegates(c *Cloud, _ *request) (object, error) {
	delegates := []object{}
	if c.SSO.owner() != c.Account && !stateOf[Settings](c).NotDelegated {
		delegates = append(delegates, object{"Id": c.Account, "Status": "ACTIVE"})
	}
	return object{"DelegatedAdministrators": delegates}, nil
}

func (s *IAM) listPrincipals(req *request, kind Kind) object {
	principals, out := iamPage(s, req, slices.DeleteFunc(s.principalsAt(s.c.readTime(req.Call)), func(p *Principal) bool {
		return p.Kind != kind || !strings.HasPrefix(p.Path, cmp.Or(req.form.Get("PathPrefix"), "/"))
	}))
	var described []object
	for _, p := range principals {
		fields := describePrincipal(p)
		// A listing leaves these out.
		delete(fields, "PermissionsBoundary")
		delete(fields, "Tags")
		described = append(described, fields)
	}
	out[string(kind)+"s"] = described
	return out
}
