Parameters:
  Team: {Type: String}
Resources:
  Misspelt:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: !Ref Team
      PolicyARNs: [ReadOnlyAccess]
      IfAlreadyAttached: Skip
  Built:
    Type: Custom::UserPolicyAttachment
    Properties:
      ServiceTimeout: 9000
      UserName: ${Team}
      PolicyArn: !Sub arn:${AWS::Partition}:iam::aws:polcy/ReadOnlyAccess
  WrongType:
    Type: Custom::RolePolicyAtachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
  PerhapsOurs:
    Type: Custom::GroupPolicyAtachment
    Properties:
      ServiceToken: !Ref Team
  Theirs:
    Type: Custom::Certificate
    Properties:
      ServiceToken: !Ref Team
  Blank:
    Type: Custom::PolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PolicyArn: !Ref Team
      Roles: [""]
      Exclusive: true
  Slow:
    Type: Custom::GroupPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      ServiceTimeout: 60
      SettleSeconds: 45
      GroupName: !Sub ${Team}-readers
      PolicyArn: ReadOnlyAccess
Outputs:
  Group:
    Value: !GetAtt Slow.Arn
