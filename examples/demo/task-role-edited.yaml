AWSTemplateFormatVersion: "2010-09-09"
Description: An edit of task-role.yaml that narrows one policy, and moves the other to the role's own list in one step.

Resources:
  TaskRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: ecsTaskRole
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSNSFullAccess

  Streams:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      ServiceTimeout: 900
      RoleName: !Ref TaskRole
      PolicyArn: !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonKinesisReadOnlyAccess
