package scenarios

import (
	"reflect"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/policylatch/policylatch/internal/sim/stacksim"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/store/table"
	"github.com/policylatch/policylatch/lockddb"
)

func (s *story) loseTable() {
	s.Cloud.DynamoDB.DeleteTable(world.Table)
	s.Cloud.DynamoDB.CreateTable(world.Table)
}

func TestAfterALostTableDeleteDetachesNothing(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.loseTable()
		s.orphans(s.target, sns)
		s.changesNothing(func() { s.destroy("app") })
		s.counted("UnknownId", 1)
	}, everyKind)
}

func TestAfterALostTableAnUpdateClaimsAgain(t *testing.T) {
	tell(t, func(s *story) {
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.loseTable()
		s.deploy("app", resources{"Access": s.target.gets(sns, sqs).with("IfAlreadyAttached", "Adopt")})
		s.destroy("app")
		s.has(s.target)
	}, bothServices)
}

func TestALiveClaimNeverExpiresAndAllElseDoes(t *testing.T) {
	tell(t, func(s *story) {
		aYearPasses := func() {
			time.Sleep(365 * 24 * time.Hour)
			s.Cloud.DynamoDB.ApplyTTL()
		}
		s.deploy("app", resources{"Access": s.target.gets(sns)})
		s.deployFails("bad", resources{"Access": s.target.gets(missingPolicy)})
		aYearPasses()
		s.destroy("app")
		s.has(s.target)
		s.counted("UnknownId", 0)
		aYearPasses()
		for _, item := range s.Cloud.DynamoDB.Items(world.Table) {
			s.t.Errorf("%s %s never expires", table.Text(item["pk"]), table.Text(item["sk"]))
		}
	}, bothServices)
}

func TestAnItemOfANewerFormatIsRefused(t *testing.T) {
	for name, isLedger := range map[string]bool{"a ledger": true, "an owner's record": false} {
		t.Run(name, func(t *testing.T) {
			tell(t, func(s *story) {
				s.deploy("app", resources{"Access": s.target.gets(sns)})
				before := s.setFormat(isLedger, table.Format+1)
				s.changesNothing(func() {
					s.says(s.attempt(func() (stacksim.Result, error) { return s.Delete("app") }).Reason, "format", "upgrade")
				})
				if after := s.setFormat(isLedger, table.PolicyFormat); len(before) == 0 || !reflect.DeepEqual(before, after) {
					s.t.Errorf("the documents changed from %v to %v", before, after)
				}
				s.destroy("app")
			}, bothServices)
		})
	}
}

// setFormat relabels the ledgers, or else all other items, and returns their documents.
func (s *story) setFormat(ledgers bool, format int64) (documents []string) {
	s.t.Helper()
	for _, item := range s.Cloud.DynamoDB.Items(world.Table) {
		if (table.Text(item["sk"]) == lockddb.SortKey) != ledgers {
			continue
		}
		item[table.FormatAttribute] = table.Number(format)
		_, err := s.Cloud.DynamoDB.Client().PutItem(s.t.Context(), &dynamodb.PutItemInput{TableName: aws.String(world.Table), Item: item})
		s.must(err)
		documents = append(documents, table.Text(item[table.DocumentAttribute]))
	}
	return documents
}

func TestTheTableIsGivenByARN(t *testing.T) {
	for _, region := range []string{"us-east-1", "eu-west-1"} {
		t.Run(region, func(t *testing.T) {
			tell(t, func(s *story) {
				s.deploy("app", resources{"Access": s.target.gets(sns), "ByName": s.target.gets(nameOf(sqs))})
				s.destroy("app")
				if len(s.Cloud.DynamoDB.Items(world.Table)) == 0 {
					s.t.Error("the table is empty")
				}
			}, bothServices, provider("ExistingTable", "arn:aws:dynamodb:"+region+":"+account+":table/"+world.Table))
		})
	}
}
