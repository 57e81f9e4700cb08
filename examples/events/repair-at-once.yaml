AWSTemplateFormatVersion: "2010-09-09"
Description: Starts policylatch's pass as soon as something else takes a policy, a boundary or an assignment away.

# Deploy this in the provider's region. IAM's events arrive only in us-east-1, and Identity Center's in
# its own region. Deploy it in each of those that is another region too, with ForwardTo.
#
# The events need a CloudTrail trail, and can be lost, so keep ReconcileSchedule on. The rule's name
# puts it under the manual's service control policy: whoever can change its input can send any event.
Parameters:
  ForwardTo:
    Type: String
    Default: none
    Description: The ARN of the default event bus in the provider's account and region, or none if the provider is here.
    AllowedPattern: 'none|arn:[a-z-]+:events:[a-z0-9-]+:\d{12}:event-bus/default'

Conditions:
  ProviderIsHere: !Equals [!Ref ForwardTo, none]
  ProviderIsElsewhere: !Not [!Condition ProviderIsHere]

Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Name: policylatch-repair-at-once
      EventPattern:
        source: [aws.iam, aws.sso]
        detail:
          eventName:
            - DetachRolePolicy
            - DetachUserPolicy
            - DetachGroupPolicy
            - DeleteRolePermissionsBoundary
            - DeleteUserPermissionsBoundary
            - DetachManagedPolicyFromPermissionSet
            - DetachCustomerManagedPolicyReferenceFromPermissionSet
            - DeletePermissionsBoundaryFromPermissionSet
            - DeleteAccountAssignment
          errorCode: [{exists: false}]
          # Every caller but the function. One that is not a role has no sessionIssuer.
          userIdentity:
            sessionContext:
              sessionIssuer:
                arn:
                  - anything-but: {prefix: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/policylatch/"}
                  - exists: false
      Targets:
        - !If
          - ProviderIsHere
          - Id: policylatch
            Arn: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:policylatch
            Input: '{"policylatch":"reconcile"}'
          - Id: forward
            Arn: !Ref ForwardTo
            RoleArn: !GetAtt Forwarder.Arn

  Permission:
    Type: AWS::Lambda::Permission
    Condition: ProviderIsHere
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: policylatch
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Rule.Arn

  Forwarder:
    Type: AWS::IAM::Role
    Condition: ProviderIsElsewhere
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: forward
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: events:PutEvents
                Resource: !Ref ForwardTo
