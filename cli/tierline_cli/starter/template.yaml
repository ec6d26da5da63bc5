# What an owner's template has in place of the marked sections of tierline's own.

# <about>
# </about>

# <demo>
# </demo>

# <account-routes>
    Default: "true"
# </account-routes>

# <backend>
  # YOUR API GOES HERE. Every route of Api is behind the authorizer, unless its event says
  # `Auth: {Authorizer: NONE}`.
  #
  # - A function: write it in functions/backend, or point CodeUri at yours. In another language,
  #   set Runtime and Handler too; examples/existing-api/backend.mjs shows how to add the headers.
  # - An HTTP backend that is running already: delete Backend and BackendLogs, and merge
  #   examples/existing-api/http-backend.yaml into this file.
  # - A REST API that is defined elsewhere: delete the same two, and deploy
  #   examples/existing-api/attach.yaml beside this stack.
  Backend:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/backend
      LoggingConfig: {LogGroup: !Ref BackendLogs}
      Environment:
        Variables:
          ALLOWED_ORIGIN: !Ref AllowedOrigin
      # Policies: [!Ref SettlePolicy]  # if the function calls tierline.apigw.settle
      Events:
        Everything:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/{proxy+}"}
        Root:  # /{proxy+} does not match /
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: /}

  BackendLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

# </backend>
