# Each way in which SAM is known to give a generated role a managed policy, and some in which it gives none.
Transform: AWS::Serverless-2016-10-31
Parameters:
  Mode: {Type: String}
Conditions:
  Traced: !Equals [!Ref Mode, Active]
Globals:
  Function:
    Runtime: python3.14
    Handler: index.handler
    CodeUri: s3://bucket/code.zip
    PermissionsBoundary: !Sub arn:${AWS::Partition}:iam::aws:policy/PowerUserAccess
    Tracing: PassThrough
Resources:
  Plain:
    Type: AWS::Serverless::Function
  Untraced:
    Type: AWS::Serverless::Function
    Properties: {Tracing: Disabled, RolePath: /team/, VpcConfig: {}}
  WithoutGlobals:
    Type: AWS::Serverless::Function
    IgnoreGlobals: [Tracing, PermissionsBoundary]
  TracedByParameter:
    Type: AWS::Serverless::Function
    Properties: {Tracing: !Ref Mode}
  TracedByCondition:
    Type: AWS::Serverless::Function
    Properties: {Tracing: !If [Traced, Active, Disabled]}
  Durable:
    Type: AWS::Serverless::Function
    Properties:
      DurableConfig: {ExecutionTimeout: 60}
      VpcConfig: {SubnetIds: [subnet-1], SecurityGroupIds: [sg-1]}
  Listed:
    Type: AWS::Serverless::Function
    Condition: Traced
    Properties:
      Policies:
        - AWSLambdaRole
        - SecretsManagerReadWrite
        - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/own
        - !If [Traced, "arn:aws:iam::aws:policy/SecurityAudit", !Ref "AWS::NoValue"]
        - !If [Traced, {Statement: [{Effect: Allow, Action: "s3:GetObject", Resource: "*"}]}, !Ref "AWS::NoValue"]
        - S3ReadPolicy: {BucketName: bucket}
  OneName:
    Type: AWS::Serverless::Function
    Properties: {Policies: AmazonSQSFullAccess}
  OwnRole:
    Type: AWS::Serverless::Function
    Properties: {Role: "arn:aws:iam::123456789012:role/own"}
  OwnRoleSometimes:
    Type: AWS::Serverless::Function
    Properties: {Role: !If [Traced, "arn:aws:iam::123456789012:role/own", !Ref "AWS::NoValue"]}
  Polling:
    Type: AWS::Serverless::Function
    Properties:
      Events:
        Queue: {Type: SQS, Properties: {Queue: "arn:aws:sqs:us-east-1:123456789012:q"}}
        Stream: {Type: Kinesis, Properties: {Stream: "arn:aws:kinesis:us-east-1:123456789012:stream/s", StartingPosition: LATEST}}
        Table: {Type: DynamoDB, Properties: {Stream: "arn:aws:dynamodb:us-east-1:123456789012:table/t/stream/1", StartingPosition: LATEST}}
        Kafka: {Type: MSK, Properties: {Stream: "arn:aws:kafka:us-east-1:123456789012:cluster/c/1", StartingPosition: LATEST, Topics: [t]}}
  Subscribed:
    Type: AWS::Serverless::Function
    Properties:
      Events:
        News: {Type: SNS, Properties: {Topic: "arn:aws:sns:us-east-1:123456789012:t", SqsSubscription: true}}
  SubscribedByOwnQueue:
    Type: AWS::Serverless::Function
    Properties:
      Events:
        News:
          Type: SNS
          Properties:
            Topic: arn:aws:sns:us-east-1:123456789012:t
            SqsSubscription: {QueueArn: "arn:aws:sqs:us-east-1:123456789012:q", QueueUrl: "https://example.com/q"}
  Pushed:
    Type: AWS::Serverless::Function
    Properties:
      DeadLetterQueue: {Type: SQS, TargetArn: "arn:aws:sqs:us-east-1:123456789012:q"}
      Events:
        News: {Type: SNS, Properties: {Topic: "arn:aws:sns:us-east-1:123456789012:t", SqsSubscription: false}}
        Daily: {Type: Schedule, Properties: {Schedule: rate(1 day)}}
        Get: {Type: Api, Properties: {Path: /, Method: get}}
  Table:
    Type: AWS::Serverless::SimpleTable
  Connected:
    Type: AWS::Serverless::Function
    Connectors:
      Reads: {Properties: {Destination: {Id: Table}, Permissions: [Read]}}
  Queue:
    Type: AWS::SQS::Queue
  Fed:
    Type: AWS::Serverless::Function
  Feed:
    Type: AWS::Serverless::Connector
    Properties: {Source: {Id: Queue}, Destination: {Id: Fed}, Permissions: [Read, Write]}
  Machine:
    Type: AWS::Serverless::StateMachine
    Properties: {DefinitionUri: "s3://bucket/machine.json", Policies: [AWSLambdaRole], Tracing: {Enabled: true}}
  QuietMachine:
    Type: AWS::Serverless::StateMachine
    Properties: {DefinitionUri: "s3://bucket/machine.json", Tracing: {Enabled: false}}
