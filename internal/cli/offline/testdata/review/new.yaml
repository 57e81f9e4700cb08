Resources:
  Queues:
    Type: Custom::RolePolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      RoleName: worker
      PolicyArns: [AmazonSQSFullAccess]
  Support:
    Type: Custom::PermissionSetPolicyAttachment
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      PermissionSetName: Support
      PolicyArn: ViewOnlyAccess
  Admins:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: admins.yaml
      Parameters: {SetName: Support}
  Network:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: https://example.s3.amazonaws.com/network.yaml
