AWSTemplateFormatVersion: "2010-09-09"
Description: A role that can be renamed although another tool has attached a policy to it.

Parameters:
  Name:
    Type: String
    Description: Changing it replaces the role

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref Name
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: ecs-tasks.amazonaws.com}
            Action: sts:AssumeRole
      Tags:
        - Key: policylatch:force-detach
          Value: "true"

  # The short timeout is only to keep the demo quick: use 900 on a real account.
  Teardown:
    Type: Custom::ForceDetach
    Properties:
      ServiceToken: !ImportValue policylatch-service-token
      ServiceTimeout: 900
      RoleName: !Ref Role
