# Merge this into template.yaml, in place of the function Backend, to put tierline in front of an
# HTTP backend. The backend gets the quota as request headers, and copies them to its answer, as
# server.mjs does. Let only the gateway reach it: a request that goes round is not counted.
Parameters:
  BackendUrl:
    Type: String
    Default: http://127.0.0.1:8000  # for `tierline dev`; give the real one to `sam deploy`
    AllowedPattern: 'https?://.*[^/]'
    Description: Where your backend is, such as https://backend.example.com.

Resources:
  Api:
    Properties:
      MergeDefinitions: true  # keeps the webhooks and the limit page
      DefinitionBody:
        openapi: "3.0.1"
        info: {title: !Ref AWS::StackName, version: "1"}
        paths:
          /{proxy+}:
            x-amazon-apigateway-any-method:
              parameters: [{name: proxy, in: path, required: true, schema: {type: string}}]
              responses: {}
              x-amazon-apigateway-integration:
                type: http_proxy
                httpMethod: ANY
                uri: !Sub ${BackendUrl}/{proxy}
                requestParameters:
                  integration.request.path.proxy: method.request.path.proxy
                  # "user:…", "org:…" or "ip:…". It is never empty, so it replaces a caller's own.
                  integration.request.header.X-Tierline-Caller: context.authorizer.principalId
                  integration.request.header.X-RateLimit-Limit: context.authorizer.limit
                  integration.request.header.X-RateLimit-Remaining: context.authorizer.remaining
                  integration.request.header.X-RateLimit-Plan: context.authorizer.plan
                  integration.request.header.X-RateLimit-Reset: context.authorizer.reset
                  integration.request.header.X-RateLimit-Resource: context.authorizer.quota
                  integration.request.header.X-RateLimit-Credits: context.authorizer.credits
                  integration.request.header.X-Token-Error: context.authorizer.token_error
          /:  # /{proxy+} does not match it
            x-amazon-apigateway-any-method:
              responses: {}
              x-amazon-apigateway-integration:
                type: http_proxy
                httpMethod: ANY
                uri: !Sub ${BackendUrl}/
                requestParameters:
                  integration.request.header.X-Tierline-Caller: context.authorizer.principalId
                  integration.request.header.X-RateLimit-Limit: context.authorizer.limit
                  integration.request.header.X-RateLimit-Remaining: context.authorizer.remaining
                  integration.request.header.X-RateLimit-Plan: context.authorizer.plan
                  integration.request.header.X-RateLimit-Reset: context.authorizer.reset
                  integration.request.header.X-RateLimit-Resource: context.authorizer.quota
                  integration.request.header.X-RateLimit-Credits: context.authorizer.credits
                  integration.request.header.X-Token-Error: context.authorizer.token_error
