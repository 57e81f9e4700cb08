AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: policylatch, the provider of custom resources that attach managed policies and assign permission sets. Deploy one in an account.

Metadata:
  AWS::CloudFormation::Interface:
    ParameterGroups:
      - Label: {default: What may be granted}
        Parameters: [AllowedPolicies, AllowedTargets, AllowedBoundaries, AllowedRemovals, AllowedAssignments, AllowInlineDeletion]
      - Label: {default: IAM Identity Center}
        Parameters: [IdentityCenterRegion, ProvisionManagementAccount, SkipAccounts]
      - Label: {default: Operations}
        Parameters: [TableRegion, ExistingTable, RolePermissionsBoundary, LogRetentionDays, ReconcileSchedule, DriftSchedule, AlarmTopic]

Parameters:
  AllowedPolicies:
    Type: CommaDelimitedList
    Description: ARN patterns of the policies that may be attached, or none. Whoever can invoke the function can grant these.
    AllowedPattern: 'none|\*|arn:[a-z*-]+:iam::[a-z0-9*]+:policy/[^\s?$]+'
    ConstraintDescription: must be none, or patterns such as arn:*:iam::aws:policy/AmazonSNS*
  AllowedTargets:
    Type: CommaDelimitedList
    Default: "*"
    Description: ARN patterns of the roles, users, groups and permission sets that may be changed.
    AllowedPattern: '\*|arn:[a-z*-]+:(iam::[0-9*]+:(role|user|group)|sso:::permissionSet)/[^\s?$]+'
    ConstraintDescription: must be *, or patterns such as arn:*:iam::*:role/app/* and arn:*:sso:::permissionSet/*
  AllowedBoundaries:
    Type: CommaDelimitedList
    Default: none
    Description: ARN patterns of the policies that may be set, or taken away, as a permissions boundary, or none.
    AllowedPattern: 'none|\*|arn:[a-z*-]+:iam::[a-z0-9*]+:policy/[^\s?$]+'
    ConstraintDescription: must be none, or patterns such as arn:*:iam::*:policy/boundaries/*
  AllowedRemovals:
    Type: CommaDelimitedList
    Default: none
    Description: ARN patterns of the unclaimed policies that Exclusive and ForceDetach may detach, or none. The role may also attach these, since a rollback puts them back.
    AllowedPattern: 'none|\*|arn:[a-z*-]+:iam::[a-z0-9*]+:policy/[^\s?$]+'
    ConstraintDescription: must be none, or patterns such as arn:*:iam::aws:policy/AmazonSSM*
  AllowedAssignments:
    Type: CommaDelimitedList
    Default: none
    Description: The account assignments that may be made, each as SET:PRINCIPAL:PLACE, or none. Whoever can invoke the function can make these.
    AllowedPattern: 'none|\*|[\w+=.@*-]+:(group|user)/.+:(\*|\d{12}|r-[a-z0-9]{4,32}|ou-[a-z0-9]{4,32}-[a-z0-9]{8,32})'
    ConstraintDescription: must be none, *, or entries such as ReadOnly:group/*:* and Dev*:group/dev-*:ou-abcd-11111111
  AllowInlineDeletion:
    Type: String
    Default: "false"
    Description: Let ForceDetach delete the inline policies of an allowed role or user that has the tag policylatch:force-detach.
    AllowedValues: ["true", "false"]
  IdentityCenterRegion:
    Type: String
    Default: none
    Description: The region of the Identity Center instance, or none to leave permission sets out of reach.
    AllowedPattern: 'none|[a-z]+(-[a-z]+)+-\d+'
    ConstraintDescription: must be none, or a region such as eu-west-1
  ProvisionManagementAccount:
    Type: String
    Default: "false"
    Description: Add the IAM permissions needed to provision or assign a permission set in the organization's management account.
    AllowedValues: ["true", "false"]
  SkipAccounts:
    Type: CommaDelimitedList
    Default: none
    Description: The ids of accounts, such as closed ones, that need not take a permission set's provisioning, or none.
    AllowedPattern: 'none|\d{12}'
    ConstraintDescription: must be none, or account ids of 12 digits
  TableRegion:
    Type: String
    Default: none
    Description: The region of the account's one table. An install there makes the table, and an install elsewhere uses it. With none, it is this region.
    AllowedPattern: 'none|[a-z]+(-[a-z]+)+-\d+'
    ConstraintDescription: must be none, or a region such as eu-west-1
  ExistingTable:
    Type: String
    Default: none
    Description: The name or ARN of a table that is already in this account, such as the one that an earlier install left, or none.
    AllowedPattern: '(arn:[a-z-]+:dynamodb:[a-z0-9-]+:\d{12}:table/)?[\w.-]{3,255}'
    ConstraintDescription: must be none, or a DynamoDB table's name or ARN
  RolePermissionsBoundary:
    Type: String
    Default: none
    Description: A permissions boundary for the function's own role, or none. Give its ARN, or the name of a policy in this account, with any path.
    AllowedPattern: 'arn:[a-z-]+:iam::(aws|\d{12}):policy/\S+|[\w+=,.@-]+(/[\w+=,.@-]+)*'
    ConstraintDescription: must be none, a policy's ARN, or a name such as boundary or platform/boundary, with no slash in front
  LogRetentionDays:
    Type: Number
    Default: 365
    Description: How long the functions' logs are kept.
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
  ReconcileSchedule:
    Type: String
    Default: rate(5 minutes)
    Description: When to run the pass that follows the organization's accounts and serves AutoRepair, or none.
    AllowedPattern: 'none|(rate|cron)\(.+\)'
    ConstraintDescription: must be none, rate(...) or cron(...)
  DriftSchedule:
    Type: String
    Default: none
    Description: When to look for drift, such as rate(1 day), or none. The check changes nothing.
    AllowedPattern: 'none|(rate|cron)\(.+\)'
    ConstraintDescription: must be none, rate(...) or cron(...)
  AlarmTopic:
    Type: String
    Default: none
    Description: An SNS topic that the alarms notify, or none. Give its ARN, or the name of a topic in this account and region.
    AllowedPattern: '(arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:)?[\w-]+'
    ConstraintDescription: must be none, or an SNS topic's name or ARN

# A parameter's AllowedPattern sees one item of a list at a time.
Rules:
  AllowedPoliciesStarStandsAlone:
    RuleCondition: {Fn::Contains: [!Ref AllowedPolicies, "*"]}
    Assertions:
      - Assert: {Fn::EachMemberEquals: [!Ref AllowedPolicies, "*"]}
        AssertDescription: AllowedPolicies has a bare * among other patterns. Give * alone, or remove it.
  AllowedTargetsStarStandsAlone:
    RuleCondition: {Fn::Contains: [!Ref AllowedTargets, "*"]}
    Assertions:
      - Assert: {Fn::EachMemberEquals: [!Ref AllowedTargets, "*"]}
        AssertDescription: AllowedTargets has a bare * among other patterns. Give * alone, or remove it.
  AllowedBoundariesStarStandsAlone:
    RuleCondition: {Fn::Contains: [!Ref AllowedBoundaries, "*"]}
    Assertions:
      - Assert: {Fn::EachMemberEquals: [!Ref AllowedBoundaries, "*"]}
        AssertDescription: AllowedBoundaries has a bare * among other patterns. Give * alone, or remove it.
  AllowedRemovalsStarStandsAlone:
    RuleCondition: {Fn::Contains: [!Ref AllowedRemovals, "*"]}
    Assertions:
      - Assert: {Fn::EachMemberEquals: [!Ref AllowedRemovals, "*"]}
        AssertDescription: AllowedRemovals has a bare * among other patterns. Give * alone, or remove it.
  AllowedAssignmentsStarStandsAlone:
    RuleCondition: {Fn::Contains: [!Ref AllowedAssignments, "*"]}
    Assertions:
      - Assert: {Fn::EachMemberEquals: [!Ref AllowedAssignments, "*"]}
        AssertDescription: AllowedAssignments has a bare * among other entries. Give * alone, or remove it.
  AssignmentsNeedIdentityCenter:
    RuleCondition: !Equals [!Ref IdentityCenterRegion, none]
    Assertions:
      - Assert: {Fn::EachMemberEquals: [!Ref AllowedAssignments, none]}
        AssertDescription: AllowedAssignments needs Identity Center. Set IdentityCenterRegion.

Conditions:
  PoliciesOn: !Not [!Equals [!Join [",", !Ref AllowedPolicies], none]]
  BoundariesOn: !Not [!Equals [!Join [",", !Ref AllowedBoundaries], none]]
  RemovalsOn: !Not [!Equals [!Join [",", !Ref AllowedRemovals], none]]
  AnyPolicy: !Equals [!Select [0, !Ref AllowedPolicies], "*"]
  AnyTarget: !Equals [!Select [0, !Ref AllowedTargets], "*"]
  AnyBoundary: !Equals [!Select [0, !Ref AllowedBoundaries], "*"]
  AnyRemoval: !Equals [!Select [0, !Ref AllowedRemovals], "*"]
  AnyAssignment: !Equals [!Select [0, !Ref AllowedAssignments], "*"]
  InlineDeletionOn: !Equals [!Ref AllowInlineDeletion, "true"]
  IdentityCenterOn: !Not [!Equals [!Ref IdentityCenterRegion, none]]
  AssignmentsOn: !And [!Condition IdentityCenterOn, !Not [!Equals [!Join [",", !Ref AllowedAssignments], none]]]
  PermissionSetBoundariesOn: !And [!Condition IdentityCenterOn, !Condition BoundariesOn]
  ManagementAccountOn: !And [!Condition IdentityCenterOn, !Equals [!Ref ProvisionManagementAccount, "true"]]
  TableGiven: !Not [!Equals [!Ref ExistingTable, none]]
  TableGivenByArn: !Equals [!Select [0, !Split [":", !Ref ExistingTable]], arn]
  TableRegionIsHere: !Or [!Equals [!Ref TableRegion, none], !Equals [!Ref TableRegion, !Ref AWS::Region]]
  MakeTable: !And [!Condition TableRegionIsHere, !Not [!Condition TableGiven]]
  # An ARN's fifth field is its account. The padding gives a bare name this account as its fifth field.
  TableInAnotherAccount: !Not
    - !Equals
      - !Select [4, !Split [":", !Join ["", [!Ref ExistingTable, "::::", !Ref AWS::AccountId]]]]
      - !Ref AWS::AccountId
  RoleHasBoundary: !Not [!Equals [!Ref RolePermissionsBoundary, none]]
  BoundaryGivenByArn: !Equals [!Select [0, !Split [":", !Ref RolePermissionsBoundary]], arn]
  ReconcileOn: !Not [!Equals [!Ref ReconcileSchedule, none]]
  DriftOn: !Not [!Equals [!Ref DriftSchedule, none]]
  AlarmsNotify: !Not [!Equals [!Ref AlarmTopic, none]]
  TopicGivenByArn: !Equals [!Select [0, !Split [":", !Ref AlarmTopic]], arn]

Globals:
  Function:
    Runtime: provided.al2023
    Architectures: [arm64]
    Handler: bootstrap
    MemorySize: 256
    Timeout: 900
    # An event that waits comes back through the function itself or the queue, which Lambda would cut off as a loop
    # (assumption loop-detection).
    RecursiveLoop: Allow
    LoggingConfig:
      LogGroup: !Ref LogGroup
    Environment:
      Variables:
        POLICYLATCH_VERSION: 0.3.0
        POLICYLATCH_FORMAT: "3"
        POLICYLATCH_TABLE: !If
          - TableGivenByArn
          - !Ref ExistingTable
          - !If
            - TableRegionIsHere
            - !If [TableGiven, !Ref ExistingTable, policylatch]
            - !Sub
              - arn:${AWS::Partition}:dynamodb:${TableRegion}:${AWS::AccountId}:table/${Name}
              - Name: !If [TableGiven, !Ref ExistingTable, policylatch]
        POLICYLATCH_QUEUE: !Ref Queue
        POLICYLATCH_ALLOWED_POLICIES: !If [AnyPolicy, "*", !Join [",", !Ref AllowedPolicies]]
        POLICYLATCH_ALLOWED_TARGETS: !If [AnyTarget, "*", !Join [",", !Ref AllowedTargets]]
        POLICYLATCH_ALLOWED_BOUNDARIES: !If [AnyBoundary, "*", !Join [",", !Ref AllowedBoundaries]]
        POLICYLATCH_ALLOWED_REMOVALS: !If [AnyRemoval, "*", !Join [",", !Ref AllowedRemovals]]
        POLICYLATCH_ALLOWED_ASSIGNMENTS: !If [AnyAssignment, "*", !Join [",", !Ref AllowedAssignments]]
        POLICYLATCH_ALLOW_INLINE_DELETION: !Ref AllowInlineDeletion
        POLICYLATCH_IDENTITY_CENTER_REGION: !Ref IdentityCenterRegion
        POLICYLATCH_PROVISION_MANAGEMENT_ACCOUNT: !Ref ProvisionManagementAccount
        POLICYLATCH_RECONCILE_SCHEDULE: !Ref ReconcileSchedule
        POLICYLATCH_SKIP_ACCOUNTS: !Join [",", !Ref SkipAccounts]

Resources:
  Function:
    Type: AWS::Serverless::Function
    DependsOn: QueuePolicy
    Metadata:
      BuildMethod: makefile
    Properties:
      FunctionName: policylatch
      Description: Attaches and detaches managed policies for CloudFormation
      CodeUri: .
      Role: !GetAtt Role.Arn

  OnFailureFunction:
    Type: AWS::Serverless::Function
    Metadata:
      BuildMethod: makefile
    Properties:
      FunctionName: policylatch-on-failure
      Description: Answers FAILED for the events that Lambda gave up on
      CodeUri: .
      Role: !GetAtt Role.Arn

  FunctionEventInvokeConfig:
    Type: AWS::Lambda::EventInvokeConfig
    Properties:
      FunctionName: !Ref Function
      Qualifier: $LATEST
      # Under the hour that CloudFormation waits, so that a dropped event is still answered.
      MaximumEventAgeInSeconds: 3300
      MaximumRetryAttempts: 2
      DestinationConfig:
        OnFailure:
          Destination: !GetAtt OnFailureFunction.Arn

  # An event that must wait is parked here as a delayed message, so that it holds no invocation.
  Queue:
    Type: AWS::SQS::Queue
    Metadata:
      cdk_nag:
        rules_to_suppress:
          - id: AwsSolutions-SQS3
            reason: A parked event is of no use after an hour, and a dead-letter queue would keep its ResponseURL longer.
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      QueueName: policylatch-parked
      SqsManagedSseEnabled: true
      # CloudFormation waits an hour at most, so an older event's ResponseURL is of no use.
      MessageRetentionPeriod: 3600
      # Lambda requires at least the function's timeout.
      VisibilityTimeout: 960

  # A message is an event, and holds its ResponseURL. Only the actions on messages
  # are kept to the role, so that a deployer can still update and delete the queue.
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref Queue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: OnlyTheProviderTouchesMessages
            Effect: Deny
            Principal: "*"
            Action:
              - sqs:SendMessage
              - sqs:ReceiveMessage
              - sqs:DeleteMessage
              - sqs:ChangeMessageVisibility
              - sqs:PurgeQueue
              - sqs:StartMessageMoveTask
            Resource: !GetAtt Queue.Arn
            Condition:
              ArnNotEquals: {aws:PrincipalArn: !GetAtt Role.Arn}
          - Sid: OnlyTLS
            Effect: Deny
            Principal: "*"
            Action: sqs:*
            Resource: !GetAtt Queue.Arn
            Condition:
              Bool: {aws:SecureTransport: "false"}

  QueueMapping:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      EventSourceArn: !GetAtt Queue.Arn
      FunctionName: !Ref Function
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]

  # A rule cannot look inside an ARN. Nothing signals this, so it fails the deploy, and its name gives the cause.
  ExistingTableIsInAnotherAccount:
    Type: AWS::CloudFormation::WaitCondition
    Condition: TableInAnotherAccount
    CreationPolicy:
      ResourceSignal: {Timeout: PT1M}

  # Two tables in one account would each detach what the other claims. IAM's names are
  # unique across regions, so a second install that would make a table fails on this one.
  # Deleting a failed stack retains it, so it waits for all that could fail but the table.
  TableMarker:
    Type: AWS::IAM::ManagedPolicy
    Condition: MakeTable
    DependsOn: [FunctionEventInvokeConfig, QueueMapping, UnansweredAlarm, UnknownIdAlarm, ProvisioningOwedAlarm, NotRestoredAlarm]
    Metadata:
      # DependsOn cannot name a resource that may not exist, so a Ref orders these (assumption template-order).
      AlsoDependsOn:
        - !If [ReconcileOn, [!Ref ReconcilePermission, !Ref ReconcileFailedAlarm, !Ref RepairedAlarm, !Ref RepairGivenUpAlarm], []]
        - !If [DriftOn, [!Ref DriftPermission, !Ref DriftAlarm], []]
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      ManagedPolicyName: policylatch-one-table-per-account
      Path: /policylatch/
      Description: Marks that this account has a policylatch table, which the statement names. To install in another region, set TableRegion. Grants nothing.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Action: dynamodb:DeleteTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/policylatch

  # A rollback cannot delete a protected table. So the table is made last, when nothing else
  # can fail, and the other resources spell out its name instead of referring to it.
  Table:
    Type: AWS::DynamoDB::Table
    Condition: MakeTable
    DependsOn: TableMarker
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      TableName: policylatch
      DeletionProtectionEnabled: true
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  LogGroup:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      LogGroupName: /aws/lambda/policylatch
      RetentionInDays: !Ref LogRetentionDays

  Role:
    Type: AWS::IAM::Role
    Properties:
      Path: /policylatch/
      PermissionsBoundary: !If
        - RoleHasBoundary
        - !If [BoundaryGivenByArn, !Ref RolePermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${RolePermissionsBoundary}"]
        - !Ref AWS::NoValue
      ManagedPolicyArns: !If [AssignmentsOn, [!Ref AssignmentPolicy], !Ref AWS::NoValue]
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: lambda.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: policylatch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: NeverChangeProviders
                Effect: Deny
                Action: [iam:Attach*, iam:Detach*, iam:Put*, iam:Delete*]
                Resource:
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/policylatch/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:user/policylatch/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:group/policylatch/*

              # This limits every change, AssignmentPolicy's too, to AllowedTargets. Naming the list here, once, keeps
              # the policy under IAM's 10,240 characters for any lists that fit in Lambda's 4 KB of variables.
              # A call on a permission set is also authorised against its instance and accounts.
              - !If
                - AnyTarget
                - !Ref AWS::NoValue
                - Sid: OnlyChangeAllowedTargets
                  Effect: Deny
                  Action: [iam:Attach*, iam:Detach*, iam:Put*, iam:Delete*, sso:Attach*, sso:Detach*, sso:Put*, sso:Delete*, sso:Provision*, sso:Create*, sso:ListAccountAssignments]
                  NotResource: !Split
                    - ","
                    - !Sub
                      - ${Targets},arn:${AWS::Partition}:sso:::instance/*,arn:${AWS::Partition}:sso:::account/*${Reserved}
                      - Targets: !Join [",", !Ref AllowedTargets]
                        Reserved: !If [ManagementAccountOn, !Sub ",arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-reserved/sso.amazonaws.com/*", ""]

              - Sid: WriteLogs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/policylatch:*

              # DynamoDB authorises a transaction by the actions on its items.
              - Sid: KeepLedger
                Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - !If [DriftOn, dynamodb:Scan, !Ref AWS::NoValue]
                Resource: !If
                  - TableGivenByArn
                  - !Ref ExistingTable
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb:${Region}:${AWS::AccountId}:table/${Name}
                    - Region: !If [TableRegionIsHere, !Ref AWS::Region, !Ref TableRegion]
                      Name: !If [TableGiven, !Ref ExistingTable, policylatch]

              - Sid: FindScheduledWork
                Effect: Allow
                Action: dynamodb:Query
                Resource: !If
                  - TableGivenByArn
                  - !Ref ExistingTable
                  - !Sub
                    - arn:${AWS::Partition}:dynamodb:${Region}:${AWS::AccountId}:table/${Name}
                    - Region: !If [TableRegionIsHere, !Ref AWS::Region, !Ref TableRegion]
                      Name: !If [TableGiven, !Ref ExistingTable, policylatch]
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: [reconcile, !If [AssignmentsOn, "assignments#*", !Ref AWS::NoValue]]

              # The function sends. Lambda receives and deletes for it, with this role.
              - Sid: ParkEvents
                Effect: Allow
                Action: [sqs:SendMessage, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:policylatch-parked

              - Sid: ContinueAndReportFailure
                Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:policylatch
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:policylatch:$LATEST
                  - !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:policylatch-on-failure

              # In any region, since one table holds the claims of them all.
              - Sid: ReadStacks
                Effect: Allow
                Action:
                  - cloudformation:DescribeStacks
                  - cloudformation:DescribeStackEvents
                  - cloudformation:ListStackResources
                Resource: !Sub arn:${AWS::Partition}:cloudformation:*:${AWS::AccountId}:stack/*

              - !If
                - DriftOn
                - Sid: FindStacks
                  Effect: Allow
                  Action: cloudformation:ListStacks
                  Resource: "*"
                - !Ref AWS::NoValue

              # Not only the allowed targets: IAM authorises a missing principal without
              # its path, and a Delete must be told "no such entity", not "access denied" (assumption missing-path).
              - Sid: ReadPrincipalsAndPolicies
                Effect: Allow
                Action:
                  - iam:GetRole
                  - iam:GetUser
                  - iam:GetGroup
                  - iam:ListAttachedRolePolicies
                  - iam:ListAttachedUserPolicies
                  - iam:ListAttachedGroupPolicies
                  - !If [InlineDeletionOn, iam:ListRolePolicies, !Ref AWS::NoValue]
                  - !If [InlineDeletionOn, iam:ListUserPolicies, !Ref AWS::NoValue]
                  - !If [InlineDeletionOn, iam:GetRolePolicy, !Ref AWS::NoValue]
                  - !If [InlineDeletionOn, iam:GetUserPolicy, !Ref AWS::NoValue]
                  - iam:GetPolicy
                  - iam:ListPolicies
                  - iam:ListEntitiesForPolicy
                Resource: "*"

              # ArnLike compares ARNs field by field, so a bare * is written out as an ARN (assumption arn-like).
              - !If
                - PoliciesOn
                - Sid: ChangeAllowedPolicies
                  Effect: Allow
                  Action:
                    - iam:AttachRolePolicy
                    - iam:AttachUserPolicy
                    - iam:AttachGroupPolicy
                    - iam:DetachRolePolicy
                    - iam:DetachUserPolicy
                    - iam:DetachGroupPolicy
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:user/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:group/*
                  Condition:
                    ArnLike:
                      iam:PolicyARN: !If [AnyPolicy, "arn:*:iam::*:policy/*", !Ref AllowedPolicies]
                - !Ref AWS::NoValue

              # Attach too, because a rollback puts back what its deploy removed.
              - !If
                - RemovalsOn
                - Sid: ChangeAllowedRemovals
                  Effect: Allow
                  Action:
                    - iam:AttachRolePolicy
                    - iam:AttachUserPolicy
                    - iam:AttachGroupPolicy
                    - iam:DetachRolePolicy
                    - iam:DetachUserPolicy
                    - iam:DetachGroupPolicy
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:user/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:group/*
                  Condition:
                    ArnLike:
                      iam:PolicyARN: !If [AnyRemoval, "arn:*:iam::*:policy/*", !Ref AllowedRemovals]
                - !Ref AWS::NoValue

              - !If
                - BoundariesOn
                - Sid: ChangeAllowedBoundaries
                  Effect: Allow
                  Action:
                    - iam:PutRolePermissionsBoundary
                    - iam:PutUserPermissionsBoundary
                    - iam:DeleteRolePermissionsBoundary
                    - iam:DeleteUserPermissionsBoundary
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:user/*
                  Condition:
                    ArnLike:
                      iam:PermissionsBoundary: !If [AnyBoundary, "arn:*:iam::*:policy/*", !Ref AllowedBoundaries]
                - !Ref AWS::NoValue

              # The role can set no tag. It cannot put a policy back either: no condition key covers the document.
              - !If
                - InlineDeletionOn
                - Sid: DeleteInlinePolicies
                  Effect: Allow
                  Action: [iam:DeleteRolePolicy, iam:DeleteUserPolicy]
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:user/*
                  Condition:
                    StringEqualsIgnoreCase:
                      aws:ResourceTag/policylatch:force-detach: "true"
                - !Ref AWS::NoValue

              - !If
                - IdentityCenterOn
                - Sid: FindInstance
                  Effect: Allow
                  Action: sso:ListInstances
                  Resource: "*"
                - !Ref AWS::NoValue

              - !If
                - IdentityCenterOn
                - Sid: ReadPermissionSets
                  Effect: Allow
                  Action:
                    - sso:ListPermissionSets
                    - sso:DescribePermissionSet
                    - sso:ListManagedPoliciesInPermissionSet
                    - sso:ListCustomerManagedPolicyReferencesInPermissionSet
                    - sso:GetPermissionsBoundaryForPermissionSet
                    - sso:DescribePermissionSetProvisioningStatus
                    - sso:ListPermissionSetProvisioningStatus
                    - sso:ListAccountsForProvisionedPermissionSet
                  Resource:
                    - !Sub arn:${AWS::Partition}:sso:::instance/*
                    - !Sub arn:${AWS::Partition}:sso:::permissionSet/*
                - !Ref AWS::NoValue

              # Identity Center has no condition key for the policy, so only the function limits it.
              - !If
                - IdentityCenterOn
                - Sid: ChangePermissionSets
                  Effect: Allow
                  Action:
                    - sso:AttachManagedPolicyToPermissionSet
                    - sso:DetachManagedPolicyFromPermissionSet
                    - sso:AttachCustomerManagedPolicyReferenceToPermissionSet
                    - sso:DetachCustomerManagedPolicyReferenceFromPermissionSet
                    - sso:ProvisionPermissionSet
                    - !If [PermissionSetBoundariesOn, sso:PutPermissionsBoundaryToPermissionSet, !Ref AWS::NoValue]
                    - !If [PermissionSetBoundariesOn, sso:DeletePermissionsBoundaryFromPermissionSet, !Ref AWS::NoValue]
                  Resource:
                    - !Sub arn:${AWS::Partition}:sso:::instance/*
                    - !Sub arn:${AWS::Partition}:sso:::permissionSet/*
                    - !Sub arn:${AWS::Partition}:sso:::account/*
                - !Ref AWS::NoValue

              # For an instance with a customer managed key. The conditions are those of AWS's
              # AWSSSOReadOnly: only Identity Center can use this, and only for an instance's data.
              - !If
                - IdentityCenterOn
                - Sid: DecryptThroughIdentityCenter
                  Effect: Allow
                  Action: kms:Decrypt
                  Resource: "*"
                  Condition:
                    StringLike:
                      kms:ViaService: sso.*.amazonaws.com
                      kms:EncryptionContext:aws:sso:instance-arn: "*"
                - !Ref AWS::NoValue

              # In the management account, Identity Center changes its roles with the caller's permissions
              # (assumption management-account).
              - !If
                - ManagementAccountOn
                - Sid: ProvisionManagementAccount
                  Effect: Allow
                  Action:
                    - iam:GetSAMLProvider
                    - iam:CreateRole
                    - !If [AssignmentsOn, iam:DeleteRole, !Ref AWS::NoValue]
                    - iam:UpdateRole
                    - iam:UpdateRoleDescription
                    - iam:AttachRolePolicy
                    - iam:DetachRolePolicy
                    - iam:ListRolePolicies
                    - iam:PutRolePolicy
                    - iam:DeleteRolePolicy
                    - iam:PutRolePermissionsBoundary
                    - iam:DeleteRolePermissionsBoundary
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/aws-reserved/sso.amazonaws.com/*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:saml-provider/AWSSSO_*_DO_NOT_DELETE
                - !Ref AWS::NoValue

              # After a certificate rollover, Identity Center updates its SAML provider as the caller too
              # (aws-samples/iam-identity-center-team, issue 596). Whoever can make that call directly
              # can sign in as anyone, so the role may make it only through an AWS service.
              - !If
                - ManagementAccountOn
                - Sid: RollOverCertificate
                  Effect: Allow
                  Action: iam:UpdateSAMLProvider
                  Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:saml-provider/AWSSSO_*_DO_NOT_DELETE
                  Condition:
                    Bool: {aws:ViaAWSService: "true"}
                - !Ref AWS::NoValue

              - !If
                - ManagementAccountOn
                - Sid: FindManagementAccountRoles
                  Effect: Allow
                  Action: iam:ListRoles
                  Resource: "*"
                - !Ref AWS::NoValue

  # A managed policy, because the role's inline policy has no room for this beside the longest allow-lists.
  AssignmentPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: AssignmentsOn
    Metadata:
      cdk_nag:
        rules_to_suppress:
          - id: AwsSolutions-IAM5
            reason: A rule may name any group, user, account or unit. The role's own policy limits the permission sets to AllowedTargets.
    Properties:
      Path: /policylatch/
      Description: Lets policylatch assign permission sets. Attach it to nothing else.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # IAM has no condition key for the principal or the unit, so only the function enforces AllowedAssignments.
          - Sid: AssignPermissionSets
            Effect: Allow
            Action:
              - sso:CreateAccountAssignment
              - sso:DeleteAccountAssignment
              - sso:DescribeAccountAssignmentCreationStatus
              - sso:DescribeAccountAssignmentDeletionStatus
              - sso:ListAccountAssignments
            Resource:
              - !Sub arn:${AWS::Partition}:sso:::instance/*
              - !Sub arn:${AWS::Partition}:sso:::permissionSet/*
              - !Sub arn:${AWS::Partition}:sso:::account/*

          - Sid: FindGroupsAndUsers
            Effect: Allow
            Action:
              - identitystore:GetGroupId
              - identitystore:GetUserId
              - identitystore:DescribeGroup
              - identitystore:DescribeUser
            Resource: "*"

          - Sid: ReadOrganization
            Effect: Allow
            Action:
              - organizations:DescribeOrganization
              - organizations:DescribeAccount
              - organizations:ListRoots
              - organizations:ListAccounts
              - organizations:ListAccountsForParent
              - organizations:ListOrganizationalUnitsForParent
              - organizations:ListParents
            Resource: "*"

          # For a store with a customer managed key: only the identity store can use this, and only for a store's data.
          - Sid: DecryptThroughIdentityStore
            Effect: Allow
            Action: kms:Decrypt
            Resource: "*"
            Condition:
              StringLike:
                kms:ViaService: identitystore.*.amazonaws.com
                kms:EncryptionContext:aws:identitystore:identitystore-arn: "*"

  ReconcileRule:
    Type: AWS::Events::Rule
    Condition: ReconcileOn
    Properties:
      Name: policylatch-reconcile
      Description: Asks policylatch to reconcile
      ScheduleExpression: !Ref ReconcileSchedule
      State: ENABLED
      Targets:
        - Id: policylatch
          Arn: !GetAtt Function.Arn
          Input: '{"policylatch":"reconcile"}'

  ReconcilePermission:
    Type: AWS::Lambda::Permission
    Condition: ReconcileOn
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !GetAtt Function.Arn
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ReconcileRule.Arn

  DriftRule:
    Type: AWS::Events::Rule
    Condition: DriftOn
    Properties:
      Description: Asks policylatch to report drift
      ScheduleExpression: !Ref DriftSchedule
      State: ENABLED
      Targets:
        - Id: policylatch
          Arn: !GetAtt Function.Arn
          Input: '{"policylatch":"drift"}'

  DriftPermission:
    Type: AWS::Lambda::Permission
    Condition: DriftOn
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !GetAtt Function.Arn
      Principal: events.amazonaws.com
      SourceArn: !GetAtt DriftRule.Arn

  UnansweredAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: An answer did not reach CloudFormation, so a stack may be waiting for its timeout.
      Namespace: policylatch
      MetricName: Unanswered
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  UnknownIdAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A Delete named an id that the table never knew, so nothing was detached. The table may have been lost.
      Namespace: policylatch
      MetricName: UnknownId
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  ProvisioningOwedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A permission set was changed, and its accounts do not have the change yet.
      Namespace: policylatch
      MetricName: ProvisioningOwed
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  NotRestoredAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A rollback or a Delete could not put a policy or a boundary back. The stack's events and policylatch history name it.
      Namespace: policylatch
      MetricName: NotRestored
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  # A good pass counts 0, so the minimum is 1 only if every pass of the period failed. One long
  # period serves any schedule, where several short ones would each need a pass of their own.
  ReconcileFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ReconcileOn
    Properties:
      AlarmDescription: Every scheduled pass of the last 15 minutes failed, so access may not be what the stacks declare. The log has the cause.
      Namespace: policylatch
      MetricName: ReconcileFailed
      Statistic: Minimum
      Period: 900
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # Keeps its state from one pass to the next.
      TreatMissingData: ignore
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  RepairedAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ReconcileOn
    Properties:
      AlarmDescription: AutoRepair put access back, so something else is removing what a stack declares. The log and policylatch history name it.
      Namespace: policylatch
      MetricName: Repaired
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  RepairGivenUpAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: ReconcileOn
    Properties:
      AlarmDescription: AutoRepair has stopped putting back access that is removed again and again. It stays off until a deploy or policylatch repair.
      Namespace: policylatch
      MetricName: RepairGivenUp
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

  DriftAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: DriftOn
    Properties:
      AlarmDescription: What is attached differs from what is claimed. Run policylatch drift.
      Namespace: policylatch
      MetricName: Drift
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # Keeps its state from one check to the next.
      TreatMissingData: ignore
      AlarmActions: !If
        - AlarmsNotify
        - [!If [TopicGivenByArn, !Ref AlarmTopic, !Sub "arn:${AWS::Partition}:sns:${AWS::Region}:${AWS::AccountId}:${AlarmTopic}"]]
        - !Ref AWS::NoValue

Outputs:
  ServiceToken:
    Description: The ServiceToken of policylatch's custom resources
    Value: !GetAtt Function.Arn
    Export:
      Name: policylatch-service-token
  TableArn:
    Description: The table that holds the account's claims
    Value: !If
      - TableGivenByArn
      - !Ref ExistingTable
      - !Sub
        - arn:${AWS::Partition}:dynamodb:${Region}:${AWS::AccountId}:table/${Name}
        - Region: !If [TableRegionIsHere, !Ref AWS::Region, !Ref TableRegion]
          Name: !If [TableGiven, !Ref ExistingTable, policylatch]
