AWSTemplateFormatVersion: "2010-09-09"
Description: The private bucket of an occray cluster, and the roles of its nodes

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BucketName: !Sub occray-${AWS::AccountId}
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:  # a spot machine may vanish in the middle of an upload
        Rules: [{Status: Enabled, AbortIncompleteMultipartUpload: {DaysAfterInitiation: 2}}]

  UseBucket:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "s3:ListBucket", Resource: !GetAtt Bucket.Arn}
          - Effect: Allow
            Action: ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
            Resource: !Sub ${Bucket.Arn}/*

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref UseBucket]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Ref UseBucket]
      Policies:
        - PolicyName: autoscale
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: ["ec2:Describe*", "ec2:RunInstances"], Resource: "*"}
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: "*"
                Condition: {StringEquals: {"ec2:CreateAction": RunInstances}}
              - Effect: Allow
                Action: ["ec2:CreateTags", "ec2:TerminateInstances"]
                Resource: "*"
                Condition: {StringLike: {"ec2:ResourceTag/ray-cluster-name": "occray*"}}
              - {Effect: Allow, Action: "iam:PassRole", Resource: !GetAtt WorkerRole.Arn}
              - Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: "*"
                Condition: {StringEquals: {"iam:AWSServiceName": spot.amazonaws.com}}
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: !Sub arn:${AWS::Partition}:ssm:*::parameter/aws/service/deeplearning/*

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: occray-head, Roles: [!Ref HeadRole]}

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties: {InstanceProfileName: occray-worker, Roles: [!Ref WorkerRole]}

Outputs:
  Bucket:
    Value: !Sub s3://${Bucket}
