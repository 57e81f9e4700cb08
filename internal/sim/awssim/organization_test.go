package awssim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/identitystore"
	"github.com/aws/aws-sdk-go-v2/service/identitystore/document"
	storetypes "github.com/aws/aws-sdk-go-v2/service/identitystore/types"
	"github.com/aws/aws-sdk-go-v2/service/organizations"

	"github.com/policylatch/policylatch/internal/sim/awssim"
)

func accountsIn(ctx context.Context, client *organizations.Client, unit string) (n, pages int) {
	for list := organizations.NewListAccountsForParentPaginator(client, &organizations.ListAccountsForParentInput{ParentId: &unit}); list.HasMorePages(); pages++ {
		n += len(must(list.NextPage(ctx)).Accounts)
	}
	return n, pages
}

func TestAnOrganisationIsListedOneLevelAtATime(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, client, prod, eu := t.Context(), organizations.NewFromConfig(cfg), c.Org.Unit("Root/Prod"), c.Org.Unit("Root/Prod/Eu")
		var id string
		for range 45 {
			id = c.Org.AddAccount("app", "Root/Prod/Eu")
		}
		same(t, fmt.Sprint(accountsIn(ctx, client, eu)), "45 3")
		same(t, fmt.Sprint(accountsIn(ctx, client, prod)), "0 1")
		same(t, *must(client.ListOrganizationalUnitsForParent(ctx, &organizations.ListOrganizationalUnitsForParentInput{ParentId: &prod})).OrganizationalUnits[0].Name, "Eu")
		same(t, code(client.ListAccounts(ctx, &organizations.ListAccountsInput{MaxResults: new(int32(21))})), "InvalidInputException")

		same(t, errors.Join(c.Org.Move(id, prod), c.Org.Close(id)), nil)
		same(t, *must(client.ListParents(ctx, &organizations.ListParentsInput{ChildId: &id})).Parents[0].Id, prod)
		account := must(client.DescribeAccount(ctx, &organizations.DescribeAccountInput{AccountId: &id})).Account
		same(t, []any{account.State, account.Status, len(c.Org.Accounts(prod))}, "[CLOSED SUSPENDED 45]")
		same(t, c.Org.Remove(id), nil)
		same(t, code(client.ListParents(ctx, &organizations.ListParentsInput{ChildId: &id})), "ChildNotFoundException")
		same(t, code(client.DescribeAccount(ctx, &organizations.DescribeAccountInput{AccountId: &id})), "AccountNotFoundException")

		holds(t, c.Org.DeleteUnit(eu), "NotEmpty")
		empty := c.Org.Unit("Root/Empty")
		same(t, c.Org.DeleteUnit(empty), nil)
		same(t, code(client.ListAccountsForParent(ctx, &organizations.ListAccountsForParentInput{ParentId: &empty})), "ParentNotFoundException")
	})
}

func TestAnAccountThatMovesCanBeInNeitherList(t *testing.T) {
	simulate(t, awssim.Behaviour{StaleFor: 10 * time.Second}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, client, from, to := t.Context(), organizations.NewFromConfig(cfg), c.Org.Unit("Dev"), c.Org.Unit("Prod")
		id := c.Org.AddAccount("app", from)
		time.Sleep(time.Minute)
		same(t, c.Org.Move(id, to), nil)
		sightings := map[int]bool{}
		for range 30 {
			here, _ := accountsIn(ctx, client, from)
			there, _ := accountsIn(ctx, client, to)
			sightings[here+there] = true
			same(t, *must(client.ListParents(ctx, &organizations.ListParentsInput{ChildId: &id})).Parents[0].Id, to)
		}
		same(t, sightings, "map[0:true 1:true 2:true]")
	})
}

func TestWhoMayListTheOrganisationAndHowOften(t *testing.T) {
	simulate(t, awssim.Behaviour{OrgRateLimit: true, ManagementAccount: first}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, client := t.Context(), organizations.NewFromConfig(cfg)
		same(t, []string{code(client.ListRoots(ctx, nil)), code(client.ListRoots(ctx, nil)), code(client.ListAccounts(ctx, nil))}, "[ok TooManyRequestsException ok]")
		c.Configure(func(s *awssim.Settings) { s.NotDelegated = true })
		same(t, code(client.ListAccounts(ctx, nil)), "AccessDeniedException")
		same(t, *must(client.DescribeOrganization(ctx, nil)).Organization.MasterAccountId, first)
	})
}

func groupID(ctx context.Context, cfg aws.Config, store, name string) string {
	out, err := identitystore.NewFromConfig(cfg).GetGroupId(ctx, &identitystore.GetGroupIdInput{IdentityStoreId: &store,
		AlternateIdentifier: &storetypes.AlternateIdentifierMemberUniqueAttribute{Value: storetypes.UniqueAttribute{AttributePath: new("displayName"), AttributeValue: document.NewLazyDocument(name)}}})
	if missing, ok := errors.AsType[*storetypes.ResourceNotFoundException](err); ok {
		return "no " + string(missing.ResourceType) + string(missing.Reason)
	} else if err != nil {
		return code(nil, err)
	}
	return *out.GroupId
}

func TestAGroupIsFoundByItsName(t *testing.T) {
	simulate(t, awssim.Behaviour{}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, store, client := t.Context(), awssim.IdentityStoreID, identitystore.NewFromConfig(cfg)
		ana := c.Directory.AddUser("ana")
		old := c.Directory.AddGroup("SRE, Europe", ana)
		same(t, []string{groupID(ctx, cfg, store, "SRE, Europe"), groupID(ctx, cfg, store, "sre, europe"), groupID(ctx, cfg, "d-0000000000", "SRE, Europe")}, []string{old, "no GROUP", "no IDENTITY_STORE"})
		c.SetBehaviour(func(b *awssim.Behaviour) { b.NamesIgnoreCase = true })
		time.Sleep(time.Hour)
		remade := must(c.Directory.Remake(old))
		same(t, time.Since(*must(client.DescribeGroup(ctx, &identitystore.DescribeGroupInput{IdentityStoreId: &store, GroupId: &remade})).CreatedAt).Round(time.Second), "0s")
		same(t, groupID(ctx, cfg, store, "sre, europe"), remade)
		same(t, code(client.DescribeGroup(ctx, &identitystore.DescribeGroupInput{IdentityStoreId: &store, GroupId: &old})), "ResourceNotFoundException")
		members := must(client.ListGroupMemberships(ctx, &identitystore.ListGroupMembershipsInput{IdentityStoreId: &store, GroupId: &remade})).GroupMemberships
		same(t, members[0].MemberId.(*storetypes.MemberIdMemberUserId).Value, ana)
		c.SetBehaviour(func(b *awssim.Behaviour) { b.DirectoryKeyFault = awssim.KeyNotFound })
		same(t, groupID(ctx, cfg, store, "SRE, Europe"), "no "+awssim.KeyNotFound)
	})
}

func TestTheStoreNeedsItsOwnPermissionToDecrypt(t *testing.T) {
	for via, want := range map[string]string{"identitystore": "no GROUP", "sso": "AccessDeniedException"} {
		simulate(t, awssim.Behaviour{CustomerKey: true}, func(t *testing.T, c *awssim.Cloud, _ aws.Config) {
			asFunction(t, c, `"Action":["kms:Decrypt","identitystore:GetGroupId"],"Condition":{"StringLikeIfExists":{"kms:ViaService":"`+via+`.*.amazonaws.com"}}`, func(ctx context.Context, cfg aws.Config) {
				same(t, groupID(ctx, once(cfg), awssim.IdentityStoreID, "sre"), want)
			})
		})
	}
}

func TestLookupsCanBeStaleThrottledOrWithoutAStatus(t *testing.T) {
	simulate(t, awssim.Behaviour{StaleFor: time.Minute, StaleLookups: true, StatusRetired: true, DirectoryRateLimit: true}, func(t *testing.T, c *awssim.Cloud, cfg aws.Config) {
		ctx, client, id := t.Context(), organizations.NewFromConfig(cfg), c.Org.AddAccount("app", "Dev")
		time.Sleep(time.Hour)
		same(t, c.Org.Close(id), nil)
		c.Directory.AddGroup("sre")
		states, answers := map[string]bool{}, map[string]bool{}
		for range 20 {
			account := must(client.DescribeAccount(ctx, &organizations.DescribeAccountInput{AccountId: &id})).Account
			states[string(account.State)+string(account.Status)] = true
		}
		for range 40 {
			answers[groupID(ctx, cfg, awssim.IdentityStoreID, "sre")] = true
		}
		same(t, states, "map[ACTIVE:true CLOSED:true]")
		same(t, answers, map[string]bool{c.Directory.ID(awssim.Group, "sre"): true, "no GROUP": true, "ThrottlingException": true})
		c.SetBehaviour(func(b *awssim.Behaviour) { b.NoOrganization = true })
		same(t, code(client.DescribeOrganization(ctx, nil)), "AWSOrganizationsNotInUseException")
	})
}
