Description: The principals that the files in events/ name
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: ecsTaskRole
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ecs-tasks.amazonaws.com}, Action: "sts:AssumeRole"}
  User:
    Type: AWS::IAM::User
    Properties: {UserName: ci}
