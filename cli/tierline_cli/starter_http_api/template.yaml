# With --http-api, these sections too. The backend takes the authorizer's place, and its role.

# <rest-only>
# </rest-only>

# <backend>
# </backend>

# <api>
  # It has no CorsConfiguration, because the functions answer for themselves.
  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      Description: !Ref AWS::StackName
# </api>

# <authorizer>
  # YOUR API GOES HERE: write it in functions/backend, or point CodeUri at yours. Only a handler
  # under @protect is counted. Give any other such function the same Environment and Policies,
  # and the same log group, which the dashboard reads.
  Backend:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/backend
      LoggingConfig: {LogGroup: !Ref BackendLogs}
      Events:
        Everything:
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: ANY, Path: "/{proxy+}"}
        Root:  # /{proxy+} does not match /
          Type: HttpApi
          Properties: {ApiId: !Ref Api, Method: ANY, Path: /}
      Environment:
        Variables:
          TIERLINE_ALLOWED_ORIGIN: !Ref AllowedOrigin
# </authorizer>

# <authorizer-logs>
  BackendLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}
# </authorizer-logs>

# <authorizer-policies>
        - !Ref SettlePolicy  # `protect` refunds and settles
# </authorizer-policies>

# <webhook-route>
        Delivery:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: POST
            Path: /webhooks/{provider}
            PayloadFormatVersion: "1.0"  # the events of a REST API, which this function reads
# </webhook-route>

# <limit-page-route>
        Page:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: GET
            Path: /limite
            PayloadFormatVersion: "1.0"  # the events of a REST API, which this function reads
# </limit-page-route>

# <customer-routes>
        Routes:
          Type: HttpApi
          Properties:
            ApiId: !Ref Api
            Method: ANY
            Path: /tierline/{proxy+}  # SAM writes a working permission for no other name
            PayloadFormatVersion: "1.0"  # the events of a REST API, which this function reads
# </customer-routes>

# <authorizer-alarms>
  BackendCrashAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The backend crashes or times out, so requests fail. See its log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref Backend}]
      Statistic: Average  # the share of invocations that fail
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0.01
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  BackendThrottleAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda throttles the backend, so requests fail. Raise "Concurrent executions" in Service Quotas.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref Backend}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
# </authorizer-alarms>

# <dashboard-subjects>
          Decider: !Ref Backend
          DecisionLogs: !Ref BackendLogs
          CrashAlarm: !GetAtt BackendCrashAlarm.Arn
          ThrottleAlarm: !GetAtt BackendThrottleAlarm.Arn
          ErrorsLabel: Backend errors
          ThrottlesLabel: Backend throttles
# </dashboard-subjects>

# <api-url>
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
# </api-url>
