Parameters:
  SetName: {Type: String}
Resources:
  Grant:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetName: !Ref SetName
      PolicyArn: AdministratorAccess
  Boundary:
    Type: Custom::PermissionsBoundaryAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetName: !Ref SetName
      PolicyArn: PowerUserAccess
