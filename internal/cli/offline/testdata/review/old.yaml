Resources:
  Worker:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: worker
      PolicyArns: [AmazonSQSReadOnlyAccess, ReadOnlyAccess]
  Support:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetName: Support
      PolicyArn: ViewOnlyAccess
