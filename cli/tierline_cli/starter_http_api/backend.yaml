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
