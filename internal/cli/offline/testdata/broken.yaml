Resources:
  Access:
    Type: Custom::RolePolicyAttachment
    Properties:
      RoleName: "app
      PolicyArn: ReadOnlyAccess
