AWSTemplateFormatVersion: "2010-09-09"
Description: An Identity Center permission set gets AWS managed policies and a customer managed reference.

Parameters:
  InstanceArn:
    Type: String
    Description: The Identity Center instance, as aws sso-admin list-instances shows it

Resources:
  # It lists no policies itself: an update of such a list removes all others.
  PermissionSet:
    Type: AWS::SSO::PermissionSet
    Properties:
      InstanceArn: !Ref InstanceArn
      Name: Support

  ReadAlarms:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      ManagedPolicyName: SupportReadAlarms
      Path: /support/
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: cloudwatch:DescribeAlarms
            Resource: "*"

  ManagedPolicies:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      # In a large organisation one provisioning takes minutes, and a resource may wait for three.
      ServiceTimeout: 3600
      PermissionSetArn: !GetAtt PermissionSet.PermissionSetArn
      PolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/job-function/ViewOnlyAccess
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AWSSupportAccess

  # Every account that the set is assigned in needs a policy of this name and path.
  CustomerPolicy:
    Type: Custom::PermissionSetPolicyAttachment
    DependsOn: ReadAlarms
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      ServiceTimeout: 3600
      PermissionSetArn: !GetAtt PermissionSet.PermissionSetArn
      CustomerManagedPolicyReference:
        Name: SupportReadAlarms
        Path: /support/

Outputs:
  PermissionSetArn:
    Value: !GetAtt ManagedPolicies.PermissionSetArn
