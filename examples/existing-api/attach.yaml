AWSTemplateFormatVersion: "2010-09-09"
Description: Gives a REST API that is defined elsewhere tierline's authorizer and gateway responses.

Parameters:
  RestApiId:
    Type: String
    Description: The id of your REST API, in this account and region.
  AuthorizerArn:
    Type: String
    Description: The output AuthorizerArn of your tierline stack.
  AllowedOrigin:
    Type: String
    Default: "*"
    AllowedPattern: '\*|https?://[A-Za-z0-9.:-]+'
    Description: The site whose pages may read the answers, such as https://app.example.com.

Resources:
  Authorizer:
    Type: AWS::ApiGateway::Authorizer
    Properties:
      RestApiId: !Ref RestApiId
      Name: tierline
      Type: REQUEST  # with no IdentitySource, which would turn anonymous callers away
      AuthorizerResultTtlInSeconds: 0  # a cached answer would be an uncounted request
      AuthorizerUri: !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}:lambda:path/2015-03-31/functions/${AuthorizerArn}/invocations

  Permission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref AuthorizerArn
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${RestApiId}/authorizers/${Authorizer}

  Denied:
    Type: AWS::ApiGateway::GatewayResponse
    Properties:
      RestApiId: !Ref RestApiId
      ResponseType: ACCESS_DENIED
      StatusCode: "429"
      ResponseParameters:
        gatewayresponse.header.Retry-After: context.authorizer.retry_after
        gatewayresponse.header.X-RateLimit-Limit: context.authorizer.limit
        gatewayresponse.header.X-RateLimit-Remaining: context.authorizer.remaining
        gatewayresponse.header.X-RateLimit-Plan: context.authorizer.plan
        gatewayresponse.header.X-RateLimit-Reset: context.authorizer.reset
        gatewayresponse.header.X-RateLimit-Resource: context.authorizer.quota
        gatewayresponse.header.X-RateLimit-Credits: context.authorizer.credits
        gatewayresponse.header.X-Token-Error: context.authorizer.token_error
        gatewayresponse.header.Access-Control-Expose-Headers: "'X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Plan, X-RateLimit-Reset, X-RateLimit-Resource, X-RateLimit-Credits, X-Token-Error, Retry-After'"
        gatewayresponse.header.Cache-Control: "'no-store'"
        gatewayresponse.header.Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
        gatewayresponse.header.Access-Control-Allow-Credentials: "'true'"
      ResponseTemplates:
        application/json: >-
          {"detail": "$context.authorizer.escaped_detail",
          "reason": "$context.authorizer.reason",
          "upgrade_url": "$context.authorizer.escaped_upgrade_url",
          "token_error": "$context.authorizer.token_error"}

  Unauthorized:
    Type: AWS::ApiGateway::GatewayResponse
    Properties:
      RestApiId: !Ref RestApiId
      ResponseType: UNAUTHORIZED
      StatusCode: "401"
      ResponseParameters:
        gatewayresponse.header.WWW-Authenticate: "'Bearer'"
        gatewayresponse.header.Cache-Control: "'no-store'"
        gatewayresponse.header.Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
        gatewayresponse.header.Access-Control-Allow-Credentials: "'true'"
      ResponseTemplates:
        application/json: '{"detail": "A valid token is required"}'

  Failed:
    Type: AWS::ApiGateway::GatewayResponse
    Properties:
      RestApiId: !Ref RestApiId
      ResponseType: AUTHORIZER_FAILURE
      StatusCode: "503"
      ResponseParameters:
        gatewayresponse.header.Cache-Control: "'no-store'"
        gatewayresponse.header.Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
        gatewayresponse.header.Access-Control-Allow-Credentials: "'true'"
      ResponseTemplates:
        application/json: '{"detail": "The quota could not be checked"}'

  Misconfigured:
    Type: AWS::ApiGateway::GatewayResponse
    Properties:
      RestApiId: !Ref RestApiId
      ResponseType: AUTHORIZER_CONFIGURATION_ERROR
      StatusCode: "503"
      ResponseParameters:
        gatewayresponse.header.Cache-Control: "'no-store'"
        gatewayresponse.header.Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
        gatewayresponse.header.Access-Control-Allow-Credentials: "'true'"
      ResponseTemplates:
        application/json: '{"detail": "The quota could not be checked"}'

Outputs:
  AuthorizerId:
    Description: Set this on each method to protect, with the authorization type CUSTOM.
    Value: !Ref Authorizer
