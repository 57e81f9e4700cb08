AWSTemplateFormatVersion: "2010-09-09"
Description: Starts policylatch's pass as soon as an account joins, leaves or moves in the organization.

# Deploy this in the provider's account and region. Organizations' events arrive only in the management
# account, in us-east-1. If the provider is elsewhere, deploy it there too, with ForwardTo.
#
# The events need a CloudTrail trail, and can be lost, so keep ReconcileSchedule on. The rule's name
# puts it under the manual's service control policy: whoever can change its input can send any event.
Parameters:
  ForwardTo:
    Type: String
    Default: none
    Description: The ARN of the default event bus in the provider's account and region, or none if the provider is here.
    AllowedPattern: 'none|arn:[a-z-]+:events:[a-z0-9-]+:\d{12}:event-bus/default'
  ManagementAccount:
    Type: String
    Default: none
    Description: In a delegated administrator's account, the id of the management account, which forwards the events. Otherwise none.
    AllowedPattern: 'none|\d{12}'

Conditions:
  ProviderIsHere: !Equals [!Ref ForwardTo, none]
  ProviderIsElsewhere: !Not [!Condition ProviderIsHere]
  EventsAreForwardedHere: !Not [!Equals [!Ref ManagementAccount, none]]

Resources:
  Rule:
    Type: AWS::Events::Rule
    Properties:
      Name: policylatch-follow-at-once
      EventPattern:
        source: [aws.organizations]
        detail:
          eventName:
            - CreateAccountResult
            - AcceptHandshake
            - MoveAccount
            - CloseAccount
            - CloseAccountResult
            - RemoveAccountFromOrganization
            - LeaveOrganization
          errorCode: [{exists: false}]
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

  AcceptForwardedEvents:
    Type: AWS::Events::EventBusPolicy
    Condition: EventsAreForwardedHere
    Properties:
      StatementId: policylatch-follow-at-once
      Statement:
        Effect: Allow
        Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${ManagementAccount}:root"}
        Action: events:PutEvents
        Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
