Parameters:
  Instance: {Type: String}
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      PermissionsBoundary: arn:aws:iam::aws:policy/PowerUserAccess
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonSNSFullAccess
        - arn:aws:iam::aws:policy/SecurityAudit
        - arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Users: [alice, bob, carol]
  Set:
    Type: AWS::SSO::PermissionSet
    Properties:
      InstanceArn: !Ref Instance
      Name: Support
      ManagedPolicies: [arn:aws:iam::aws:policy/SecurityAudit]
  Boundary:
    Type: Custom::PermissionsBoundaryAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: !GetAtt Role.Arn
      PolicyArn: ReadOnlyAccess
  Only:
    Type: Custom::RolePolicyAttachment
    DeletionPolicy: Retain
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: !GetAtt Boundary.RoleName
      PolicyArn: AmazonSNSFullAccess
      Exclusive: true
      Except: AmazonSSM*
  OnlyAlice:
    Type: Custom::PolicyAttachment
    UpdateReplacePolicy: Retain
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PolicyArn: !Ref Policy
      Users: [Alice]
      Exclusive: true
      Except: user/carol
  OnSet:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      InstanceArn: !Ref Instance
      PermissionSetArn: !GetAtt Set.PermissionSetArn
      PolicyArn: ReadOnlyAccess
  Teardown:
    Type: Custom::ForceDetach
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: !Ref Role
