AWSTemplateFormatVersion: "2010-09-09"
Description: Two permission sets, their policies, and who gets them in which accounts.

Parameters:
  InstanceArn:
    Type: String
    Description: The Identity Center instance, as "aws sso-admin list-instances" shows it.

Resources:
  ReadOnly:
    Type: AWS::SSO::PermissionSet
    Properties:
      InstanceArn: !Ref InstanceArn
      Name: ReadOnly

  OnCall:
    Type: AWS::SSO::PermissionSet
    Properties:
      InstanceArn: !Ref InstanceArn
      Name: OnCall

  ReadOnlyPolicies:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetArn: !GetAtt ReadOnly.PermissionSetArn
      PolicyArn: arn:aws:iam::aws:policy/ReadOnlyAccess

  OnCallPolicies:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetArn: !GetAtt OnCall.PermissionSetArn
      PolicyArns:
        - arn:aws:iam::aws:policy/AWSSupportAccess
        - arn:aws:iam::aws:policy/CloudWatchReadOnlyAccess

  # Each rule takes its set from the resource that gives the set its policies. The
  # accounts then get the set complete, and lose it before it loses them.
  DevelopersInDev:
    Type: Custom::PermissionSetAssignment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSets: [!GetAtt ReadOnlyPolicies.PermissionSetArn]
      Groups: [okta-developers]
      OrganizationalUnits: [Root/Dev]

  SreInProd:
    Type: Custom::PermissionSetAssignment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSets:
        - !GetAtt OnCallPolicies.PermissionSetArn
        - !GetAtt ReadOnlyPolicies.PermissionSetArn
      Groups: [okta-sre]
      OrganizationalUnits: [Root/Prod]
      ExceptAccounts: [pci-vault]
      AutoRepair: true
