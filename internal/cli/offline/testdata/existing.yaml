Resources:
  Queue:
    Type: AWS::SQS::Queue
  Theirs:
    Type: Custom::Certificate
    Properties:
      ServiceToken: !ImportValue certificates
  Access:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: arn:aws-us-gov:lambda:us-gov-west-1:111122223333:function:policylatch
      RoleName: !ImportValue "platform:TaskRole"
      PolicyArns:
        - arn:aws-us-gov:iam::aws:policy/service-role/AmazonEMRServicePolicy_v2
        - arn:aws-us-gov:iam::111122223333:policy/team/Deploy
        - Audit
        - !ImportValue shared-policy
  OnSet:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetArn: arn:aws-us-gov:sso:::permissionSet/ssoins-1111222233334444/ps-aaaabbbbccccdddd
      CustomerManagedPolicyReference: {Name: Deploy, Path: /team/}
  OnNamedSet:
    Type: Custom::PermissionsBoundaryAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetName: Support
      PolicyArn: ReadOnlyAccess
