  # It has no CorsConfiguration, because the functions answer for themselves.
  Api:
    Type: AWS::Serverless::HttpApi
    Properties:
      Description: !Ref AWS::StackName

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

  ApiUrl:
    Description: Give this to `tierline smoke`.
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
