AWSTemplateFormatVersion: "2010-09-09"
Description: A first check of policylatch. Two policies go at once to a throwaway role that nobody can assume.

# The provider must allow it: AllowedTargets needs arn:*:iam::*:role/policylatch-smoke/*,
# and AllowedPolicies needs AmazonSNSReadOnlyAccess and AmazonSQSReadOnlyAccess.
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      Path: /policylatch-smoke/
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: {AWS: "*"}
            Action: sts:AssumeRole

  ReadTopics:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      ServiceTimeout: 900
      RoleName: !Ref Role
      PolicyArn: !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSNSReadOnlyAccess

  ReadQueues:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      ServiceTimeout: 900
      RoleName: !Ref Role
      PolicyArn: !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSQSReadOnlyAccess

Outputs:
  RoleName:
    Description: The role that now has both policies
    Value: !Ref Role
