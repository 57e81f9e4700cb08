package awssim

import (
	"maps"
	"slices"
	"strings"
)

// awsManagedPolicies are real AWS managed policies, each with its path.
var awsManagedPolicies = strings.Fields(`
AdministratorAccess PowerUserAccess ReadOnlyAccess SecurityAudit IAMFullAccess IAMReadOnlyAccess
IAMUserChangePassword AmazonS3FullAccess AmazonS3ReadOnlyAccess AmazonEC2FullAccess AmazonEC2ReadOnlyAccess
AmazonDynamoDBFullAccess AmazonDynamoDBReadOnlyAccess AmazonSQSFullAccess AmazonSQSReadOnlyAccess
AmazonKinesisFullAccess AmazonSNSFullAccess AmazonSNSReadOnlyAccess AmazonRDSReadOnlyAccess AmazonVPCReadOnlyAccess
AmazonRoute53ReadOnlyAccess AmazonSSMManagedInstanceCore AmazonSSMReadOnlyAccess AmazonAthenaFullAccess
AmazonEC2ContainerRegistryReadOnly AmazonEKSClusterPolicy AmazonEKSWorkerNodePolicy AmazonEKS_CNI_Policy
CloudWatchAgentServerPolicy CloudWatchReadOnlyAccess CloudWatchLogsReadOnlyAccess AWSXRayDaemonWriteAccess
AWSLambda_ReadOnlyAccess AWSCloudFormationReadOnlyAccess AWSSupportAccess AWSBillingReadOnlyAccess AWSDenyAll
AWSCompromisedKeyQuarantine AWSCompromisedKeyQuarantineV2 AWSCompromisedKeyQuarantineV3
job-function/ViewOnlyAccess job-function/Billing job-function/SupportUser job-function/DataScientist
job-function/DatabaseAdministrator job-function/NetworkAdministrator job-function/SystemAdministrator
service-role/AWSLambdaBasicExecutionRole service-role/AWSLambdaVPCAccessExecutionRole
service-role/AWSLambdaSQSQueueExecutionRole service-role/AmazonECSTaskExecutionRolePolicy
service-role/AWSGlueServiceRole aws-service-role/AWSSupportServiceRolePolicy
aws-service-role/AmazonECSServiceRolePolicy`)

// Policies returns every managed policy, AWS's and the account's, by ARN.
func (s *IAM) Policies() (all []Policy) {
	s.c.mu.Lock()
	defer s.c.unlock()
	for _, key := range slices.Sorted(maps.Keys(s.policies)) {
		all = append(all, *s.policies[key])
	}
	return all
}
