AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Freemium quotas for an API, with tierline.

# <about>
# `tierline init` makes an owner's template from this one. It exchanges the marked sections for
# those in cli/tierline_cli/starter*/template.yaml.
# </about>
Parameters:
  AllowedOrigin:
    Type: String
    Default: "*"
    AllowedPattern: '\*|https?://[A-Za-z0-9.:-]+'
    Description: The site whose pages may read the answers, such as https://app.example.com.
  JwtSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The Secrets Manager secret that signs your HS256 tokens. Empty makes a random one.
  StripeSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The secret of your Stripe webhook endpoint. Empty turns /webhooks/stripe off.
  StripeApiKeyArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: A Stripe key that may read subscriptions, for the daily sync. Empty turns that off.
  StandardSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The secret that your billing code signs with. Empty turns /webhooks/standard off.
  MercadoPagoSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The secret of your Mercado Pago webhook. Empty turns /webhooks/mercadopago off.
  MercadoPagoApiKeyArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The access token with which the webhook and the daily sync ask Mercado Pago.
  AsaasSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The token of your Asaas webhook. Empty turns /webhooks/asaas off.
  AsaasApiKeyArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The API key with which the webhook and the daily sync ask Asaas.
  AsaasUrl:
    Type: String
    Default: ""
    AllowedPattern: (https://.+/v3)?
    ConstraintDescription: must begin with https:// and end with /v3, or be empty
    Description: The address of Asaas's sandbox, for a trial. Empty uses the live API.
  ProxySecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The secret that your proxy sends in addresses.proxy_secret_header.
  PlanSourceSecretArn:
    Type: String
    Default: ""
    AllowedPattern: (arn:.+)?
    ConstraintDescription: must be the ARN of a Secrets Manager secret, not its value
    Description: The bearer token for an http plan source.
  PlanSourceTable:
    Type: String
    Default: ""
    Description: The table that plan_source.table names, which the stack may then read.
  AccountRoutes:
    Type: String
    # <account-routes>
    Default: "false"
    # </account-routes>
    AllowedValues: ["false", "true"]
    Description: Serves /tierline/usage, /tierline/keys and the account page to your customers.
  # <rest-only>
  BinaryMediaTypes:
    Type: String
    Default: ""
    # */* would break the answers to CORS preflights.
    AllowedPattern: '([\w.+-]+/([\w.+-]+|\*)(,[\w.+-]+/([\w.+-]+|\*))*)?'
    ConstraintDescription: must be media types with commas and no spaces between them, and not */*
    Description: Bodies that are not text, such as image/*,application/pdf. API Gateway damages any that you leave out.
  # </rest-only>
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 180, 365]
    Description: How long logs are kept. They name the top callers and those who were denied.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '([^@\s]+@[^@\s]+)?'
    ConstraintDescription: must be one e-mail address, or empty
    Description: Where alarms are sent, once you confirm the first message. Empty sends no e-mail.
  # <demo>
  DemoSignIn:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Lets anyone sign in as anyone. Only for a trial.
  DemoCheckout:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: Gives any signed-in user any plan, for nothing. Only for a trial.
  # </demo>

Conditions:
  MakesJwtSecret: !Equals [!Ref JwtSecretArn, ""]
  HasStripeSecret: !Not [!Equals [!Ref StripeSecretArn, ""]]
  HasStripeApiKey: !Not [!Equals [!Ref StripeApiKeyArn, ""]]
  HasStandardSecret: !Not [!Equals [!Ref StandardSecretArn, ""]]
  HasMercadoPagoSecret: !Not [!Equals [!Ref MercadoPagoSecretArn, ""]]
  HasMercadoPagoApiKey: !Not [!Equals [!Ref MercadoPagoApiKeyArn, ""]]
  HasAsaasSecret: !Not [!Equals [!Ref AsaasSecretArn, ""]]
  HasAsaasApiKey: !Not [!Equals [!Ref AsaasApiKeyArn, ""]]
  HasAsaasUrl: !Not [!Equals [!Ref AsaasUrl, ""]]
  HasDailySync: !Or [!Condition HasStripeApiKey, !Condition HasMercadoPagoApiKey, !Condition HasAsaasApiKey]
  SyncsWhatIsOnRecord: !Or [!Condition HasMercadoPagoApiKey, !Condition HasAsaasApiKey]
  HasProxySecret: !Not [!Equals [!Ref ProxySecretArn, ""]]
  HasPlanSourceSecret: !Not [!Equals [!Ref PlanSourceSecretArn, ""]]
  HasPlanSourceTable: !Not [!Equals [!Ref PlanSourceTable, ""]]
  HasAccountRoutes: !Equals [!Ref AccountRoutes, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  # <rest-only>
  HasBinaryMediaTypes: !Not [!Equals [!Ref BinaryMediaTypes, ""]]
  # </rest-only>
  # <demo>
  HasDemoSignIn: !Equals [!Ref DemoSignIn, "true"]
  HasDemoCheckout: !And [!Equals [!Ref DemoCheckout, "true"], !Condition HasStandardSecret]
  # </demo>

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    Handler: app.handler
    MemorySize: 512
    Timeout: 10
    Layers: [!Ref CoreLayer, !Ref PolicyLayer]
    Environment:
      Variables:
        TIERLINE_POLICY: /opt/tierline.toml
        TIERLINE_STORE: !Sub dynamodb://${Table}
        POWERTOOLS_SERVICE_NAME: !Ref AWS::StackName

Resources:
  # The tables hold who has paid and what they used, so they outlive the stack.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: pk, AttributeType: S}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}]
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      DeletionProtectionEnabled: true

  HistoryTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Sub ${Table}-history  # tierline finds it by this name
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: pk, AttributeType: S}, {AttributeName: sk, AttributeType: S}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      DeletionProtectionEnabled: true

  JwtSecret:
    Type: AWS::SecretsManager::Secret
    Condition: MakesJwtSecret
    Properties:
      Description: Signs the HS256 tokens that tierline accepts.
      GenerateSecretString: {PasswordLength: 64, ExcludePunctuation: true}

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]

  PolicyLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      ContentUri: layers/policy

  # <api>
  Api:
    Type: AWS::Serverless::Api
    Properties:
      StageName: prod
      EndpointConfiguration: {Type: REGIONAL}
      OpenApiVersion: "3.0.1"
      AlwaysDeploy: true
      BinaryMediaTypes: !If [HasBinaryMediaTypes, !Split [",", !Ref BinaryMediaTypes], !Ref AWS::NoValue]
      Cors:
        AllowOrigin: !Sub "'${AllowedOrigin}'"
        AllowMethods: "'GET, HEAD, POST, PUT, PATCH, DELETE'"
        AllowHeaders: "'Authorization, Content-Type, X-API-Key'"  # the last is the policy's keys.header
        AllowCredentials: true
        MaxAge: "'600'"
      Auth:
        DefaultAuthorizer: Quota
        AddDefaultAuthorizerToCorsPreflight: false
        Authorizers:
          Quota:
            FunctionArn: !GetAtt Authorizer.Arn
            FunctionPayloadType: REQUEST
            Identity: {ReauthorizeEvery: 0}  # a cached answer would be an uncounted request
      GatewayResponses:
        ACCESS_DENIED:
          StatusCode: 429
          ResponseParameters:
            Headers:
              Retry-After: context.authorizer.retry_after
              X-RateLimit-Limit: context.authorizer.limit
              X-RateLimit-Remaining: context.authorizer.remaining
              X-RateLimit-Plan: context.authorizer.plan
              X-RateLimit-Reset: context.authorizer.reset
              X-RateLimit-Resource: context.authorizer.quota
              X-RateLimit-Credits: context.authorizer.credits
              X-Token-Error: context.authorizer.token_error
              Cache-Control: "'no-store'"
              Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
              Access-Control-Allow-Credentials: "'true'"
              Access-Control-Expose-Headers: "'X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Plan, X-RateLimit-Reset, X-RateLimit-Resource, X-RateLimit-Credits, X-Token-Error, Retry-After'"
          ResponseTemplates:
            application/json: >-
              {"detail": "$context.authorizer.escaped_detail",
              "reason": "$context.authorizer.reason",
              "upgrade_url": "$context.authorizer.escaped_upgrade_url",
              "token_error": "$context.authorizer.token_error"}
        UNAUTHORIZED:
          StatusCode: 401
          ResponseParameters:
            Headers:
              WWW-Authenticate: "'Bearer'"
              Cache-Control: "'no-store'"
              Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
              Access-Control-Allow-Credentials: "'true'"
          ResponseTemplates:
            application/json: '{"detail": "A valid token is required"}'
        # AWS does not say which of these two an authorizer's error gives.
        AUTHORIZER_FAILURE:
          StatusCode: 503
          ResponseParameters:
            Headers:
              Cache-Control: "'no-store'"
              Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
              Access-Control-Allow-Credentials: "'true'"
          ResponseTemplates:
            application/json: '{"detail": "The quota could not be checked"}'
        AUTHORIZER_CONFIGURATION_ERROR:
          StatusCode: 503
          ResponseParameters:
            Headers:
              Cache-Control: "'no-store'"
              Access-Control-Allow-Origin: !Sub "'${AllowedOrigin}'"
              Access-Control-Allow-Credentials: "'true'"
          ResponseTemplates:
            application/json: '{"detail": "The quota could not be checked"}'
  # </api>

  # <authorizer>
  Authorizer:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/authorizer
      LoggingConfig: {LogGroup: !Ref AuthorizerLogs}
      Environment:
        Variables:
          # </authorizer>
          TIERLINE_JWT_SECRET_ARN: !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
          TIERLINE_PROXY_SECRET_ARN: !Ref ProxySecretArn
          TIERLINE_PLAN_SOURCE_SECRET_ARN: !Ref PlanSourceSecretArn
          TIERLINE_JWT_SECRET: ""  # keep empty: `sam local invoke` can set only what is declared
      Policies:
        # <authorizer-policies>
        # </authorizer-policies>
        - Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["quota*", "rate#*", "credits#*", "plan#*", "key#*", "blocks#*", "secret#receipts"]
            # Each role has one list for all its writes, because IAM may hold every step of a
            # transaction against all of the transaction's keys.
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["quota*", "rate#*", "credits#*", "plan#*", "key#*", "noticed#*", "secret#receipts"]
            - {Effect: Allow, Action: "dynamodb:UpdateItem", Resource: !GetAtt HistoryTable.Arn}
            - Effect: Allow
              Action: events:PutEvents
              Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
              Condition:
                StringEquals: {"events:source": tierline}
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource:
                - !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
                - !If [HasProxySecret, !Ref ProxySecretArn, !Ref AWS::NoValue]
                - !If [HasPlanSourceSecret, !Ref PlanSourceSecretArn, !Ref AWS::NoValue]
            - !If
              - HasPlanSourceTable
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${PlanSourceTable}
              - !Ref AWS::NoValue

  # <authorizer-logs>
  AuthorizerLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}
  # </authorizer-logs>

  PaymentWebhook:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/payment_webhook
      Timeout: 20
      LoggingConfig: {LogGroup: !Ref PaymentWebhookLogs}
      Environment:
        Variables:
          TIERLINE_STRIPE_SECRET_ARN: !Ref StripeSecretArn
          TIERLINE_STANDARD_SECRET_ARN: !Ref StandardSecretArn
          TIERLINE_MERCADOPAGO_SECRET_ARN: !Ref MercadoPagoSecretArn
          TIERLINE_MERCADOPAGO_API_KEY_ARN: !Ref MercadoPagoApiKeyArn
          TIERLINE_ASAAS_SECRET_ARN: !Ref AsaasSecretArn
          TIERLINE_ASAAS_API_KEY_ARN: !Ref AsaasApiKeyArn
          TIERLINE_ASAAS_URL: !If [HasAsaasUrl, !Ref AsaasUrl, !Ref AWS::NoValue]
          TIERLINE_STRIPE_SECRET: ""  # keep both empty: they are for `sam local invoke`
          TIERLINE_STANDARD_SECRET: ""
      Events:
        # <webhook-route>
        Delivery:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: POST
            Path: /webhooks/{provider}
            Auth: {Authorizer: NONE}
        # </webhook-route>
      Policies:
        - !Ref SettlePolicy
        - Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["credits#*", "plan#*", "changes#*", "purchase#*", "payer#*", "once#*", "reference#*", "customer#*", "subscription#*", "charge#*", "turn#*", "forgotten#*"]
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["quota*", "credits#*", "plan#*", "changes#*", "purchase#*", "payer#*", "once#*", "subscription#*", "charge#*", "turn#*"]
            - !If
              - HasStripeSecret
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref StripeSecretArn}
              - !Ref AWS::NoValue
            - !If
              - HasStandardSecret
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref StandardSecretArn}
              - !Ref AWS::NoValue
            - !If
              - HasMercadoPagoSecret
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref MercadoPagoSecretArn}
              - !Ref AWS::NoValue
            - !If
              - HasMercadoPagoApiKey
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref MercadoPagoApiKeyArn}
              - !Ref AWS::NoValue
            - !If
              - HasAsaasSecret
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref AsaasSecretArn}
              - !Ref AWS::NoValue
            - !If
              - HasAsaasApiKey
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref AsaasApiKeyArn}
              - !Ref AWS::NoValue

  PaymentWebhookLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  DailySync:
    Type: AWS::Serverless::Function
    Condition: HasDailySync
    Properties:
      CodeUri: functions/daily_sync
      Timeout: 900
      EventInvokeConfig: {MaximumRetryAttempts: 0}  # a failure rings, and tomorrow's run starts afresh
      LoggingConfig: {LogGroup: !Ref DailySyncLogs}
      Environment:
        Variables:
          TIERLINE_STRIPE_API_KEY_ARN: !Ref StripeApiKeyArn
          TIERLINE_MERCADOPAGO_API_KEY_ARN: !Ref MercadoPagoApiKeyArn
          TIERLINE_ASAAS_API_KEY_ARN: !Ref AsaasApiKeyArn
          TIERLINE_ASAAS_URL: !If [HasAsaasUrl, !Ref AsaasUrl, !Ref AWS::NoValue]
      Events:
        Daily:
          Type: Schedule
          Properties: {Schedule: "cron(35 6 * * ? *)"}
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["credits#*", "plan#*", "changes#*", "purchase#*", "payer#*", "reference#*", "customer#*", "subscription#*", "charge#*", "turn#*", "forgotten#*"]
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["quota*", "credits#*", "plan#*", "changes#*", "purchase#*", "payer#*", "subscription#*", "charge#*", "turn#*"]
            - !If
              - SyncsWhatIsOnRecord
              - {Effect: Allow, Action: "dynamodb:Scan", Resource: !GetAtt Table.Arn}
              - !Ref AWS::NoValue
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource:
                - !If [HasStripeApiKey, !Ref StripeApiKeyArn, !Ref AWS::NoValue]
                - !If [HasMercadoPagoApiKey, !Ref MercadoPagoApiKeyArn, !Ref AWS::NoValue]
                - !If [HasAsaasApiKey, !Ref AsaasApiKeyArn, !Ref AWS::NoValue]

  DailySyncLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasDailySync
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # For the role of any function that settles or refunds.
  SettlePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a backend replace a request's estimate with its true cost.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:GetItem
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["quota*", "credits#*", "settled#*", "secret#receipts"]
          - Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:UpdateItem]
            Resource: !GetAtt Table.Arn
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["quota*", "credits#*", "settled#*", "noticed#*"]
          - {Effect: Allow, Action: "dynamodb:UpdateItem", Resource: !GetAtt HistoryTable.Arn}
          - Effect: Allow
            Action: events:PutEvents
            Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
            Condition:
              StringEquals: {"events:source": tierline}

  # For the role of a backend that calls limiter.spend or limiter.accounts.
  AccountsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Lets a backend count work, and read or change any one account.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem]
            Resource: !GetAtt Table.Arn
          - {Effect: Allow, Action: ["dynamodb:UpdateItem", "dynamodb:Query"], Resource: !GetAtt HistoryTable.Arn}

  MetricsRollup:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/metrics_rollup
      MemorySize: 1769  # one whole processor
      Timeout: 300
      LoggingConfig: {LogGroup: !Ref MetricsRollupLogs}
      Events:
        Hourly:
          Type: Schedule
          Properties: {Schedule: "cron(5 * * * ? *)"}
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:Scan
              Resource: !GetAtt Table.Arn
            - Effect: Allow
              Action: [dynamodb:GetItem, dynamodb:PutItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {"dynamodb:LeadingKeys": ["summary#*"]}

  MetricsRollupLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  LimitPage:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/limit_page
      LoggingConfig: {LogGroup: !Ref LimitPageLogs}
      Environment:
        Variables:
          ACCOUNT_ROUTES: !Ref AccountRoutes
      Events:
        # <limit-page-route>
        Page:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: GET, Path: /limite, Auth: {Authorizer: NONE}}
        # </limit-page-route>

  LimitPageLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  CustomerRoutes:
    Type: AWS::Serverless::Function
    Condition: HasAccountRoutes
    Properties:
      CodeUri: functions/account_routes
      LoggingConfig: {LogGroup: !Ref CustomerRoutesLogs}
      Environment:
        Variables:
          TIERLINE_ALLOWED_ORIGIN: !Ref AllowedOrigin
          TIERLINE_JWT_SECRET_ARN: !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
          TIERLINE_PROXY_SECRET_ARN: !Ref ProxySecretArn
          TIERLINE_PLAN_SOURCE_SECRET_ARN: !Ref PlanSourceSecretArn
          TIERLINE_JWT_SECRET: ""  # keep empty: it is for `sam local invoke`
      Events:
        # <customer-routes>
        Routes:
          Type: Api
          Properties:
            RestApiId: !Ref Api
            Method: ANY
            Path: /tierline/{route+}
            Auth: {Authorizer: NONE}  # it checks tokens and keys itself, and counts nothing
        # </customer-routes>
      Policies:
        - Statement:
            - Effect: Allow
              Action: dynamodb:GetItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["plan#*", "changes#*", "key#*", "quota*", "credits#*", "blocks#*"]
            - Effect: Allow
              Action: [dynamodb:PutItem, dynamodb:UpdateItem]
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike:
                  dynamodb:LeadingKeys: ["plan#*", "changes#*", "key#*", "quota*"]
            - Effect: Allow
              Action: dynamodb:DeleteItem
              Resource: !GetAtt Table.Arn
              Condition:
                ForAllValues:StringLike: {"dynamodb:LeadingKeys": ["key#*"]}
            - {Effect: Allow, Action: "dynamodb:Query", Resource: !GetAtt HistoryTable.Arn}
            - Effect: Allow
              Action: secretsmanager:GetSecretValue
              Resource:
                - !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
                - !If [HasProxySecret, !Ref ProxySecretArn, !Ref AWS::NoValue]
                - !If [HasPlanSourceSecret, !Ref PlanSourceSecretArn, !Ref AWS::NoValue]
            - !If
              - HasPlanSourceTable
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${PlanSourceTable}
              - !Ref AWS::NoValue

  CustomerRoutesLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasAccountRoutes
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # <backend>
  DemoApi:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/demo_api
      LoggingConfig: {LogGroup: !Ref DemoApiLogs}
      Environment:
        Variables:
          ALLOWED_ORIGIN: !Ref AllowedOrigin
          ACCOUNT_ROUTES: !Ref AccountRoutes
          DEMO_SIGN_IN: !Ref DemoSignIn
          DEMO_CHECKOUT: !Ref DemoCheckout
          TIERLINE_JWT_SECRET_ARN: !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
          TIERLINE_STANDARD_SECRET_ARN: !Ref StandardSecretArn
      Events:
        Everything:
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: "/{proxy+}"}
        Root:  # /{proxy+} does not match /
          Type: Api
          Properties: {RestApiId: !Ref Api, Method: ANY, Path: /}
      Policies:
        - !If
          - HasDemoSignIn
          - Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
          - !Ref AWS::NoValue
        - !If
          - HasDemoCheckout
          - Statement:
              - {Effect: Allow, Action: "secretsmanager:GetSecretValue", Resource: !Ref StandardSecretArn}
          - !Ref AWS::NoValue

  DemoApiLogs:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref LogRetentionDays}

  # </backend>
  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  # <authorizer-alarms>
  AuthorizerCrashAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The authorizer crashes or times out, so requests fail. See its log.
      Metrics:
        # Lambda counts a 401 as an error. The two counts can fall either side of a period's end,
        # so this watches a share.
        - {Id: failed_percent, Expression: "100 * (errors - FILL(unauthorized, 0)) / calls"}
        - Id: errors
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Errors
              Dimensions: [{Name: FunctionName, Value: !Ref Authorizer}]
        - Id: unauthorized
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: tierline
              MetricName: Unauthorized
              Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
        - Id: calls
          ReturnData: false
          MetricStat:
            Stat: Sum
            Period: 300
            Metric:
              Namespace: AWS/Lambda
              MetricName: Invocations
              Dimensions: [{Name: FunctionName, Value: !Ref Authorizer}]
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  AuthorizerThrottleAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Lambda throttles the authorizer, so requests fail. Raise "Concurrent executions" in Service Quotas.
      Namespace: AWS/Lambda
      MetricName: Throttles
      Dimensions: [{Name: FunctionName, Value: !Ref Authorizer}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]
  # </authorizer-alarms>

  DegradedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The store is failing, so requests go uncounted or get 503. The log of the function that counts them has the cause.
      Namespace: tierline
      MetricName: Degraded
      Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SettlementFailureAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A backend could not store a true cost, a refund or a notice. See its log, and check that its role has SettlePolicy.
      Namespace: tierline
      MetricName: SettlementFailures
      Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WebhookFailureAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Someone may have paid and not got their plan or credits. See the webhook's log.
      Namespace: tierline
      MetricName: WebhookFailures
      Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  WebhookCrashAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The webhook crashed or timed out, so a payment was not stored. See its log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref PaymentWebhook}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SyncDifferenceAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDailySync
    Properties:
      AlarmDescription: The daily sync found what no webhook had brought, or a payment that it cannot place. See its log.
      Namespace: tierline
      MetricName: SyncDifferences
      Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  SyncFailureAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasDailySync
    Properties:
      AlarmDescription: The daily sync did not finish. See its log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref DailySync}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  RollupStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No rollup has finished in three hours. On a new stack, the first one clears this.
      Namespace: tierline
      MetricName: RollupsFinished
      Dimensions: [{Name: service, Value: !Ref "AWS::StackName"}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref AlarmTopic]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub ${AWS::StackName}-${AWS::Region}  # names are shared by all regions
      DashboardBody: !Sub
        - |
          {"start": "-PT24H", "widgets": [
            {"type": "alarm", "width": 24, "height": 2, "properties": {
              "title": "Alarms",
              "alarms": ["${CrashAlarm}", "${ThrottleAlarm}", "${DegradedAlarm.Arn}", "${SettlementFailureAlarm.Arn}", "${WebhookFailureAlarm.Arn}", "${WebhookCrashAlarm.Arn}", ${SyncAlarms}"${RollupStoppedAlarm.Arn}"]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "Requests allowed, by plan", "region": "${AWS::Region}",
              "stat": "Sum", "period": 300, "stacked": true,
              "metrics": [
                [{"id": "allowed", "label": "${!PROP('Dim.plan')}", "expression": "SEARCH('{tierline,plan,service} MetricName=\"Allowed\" service=\"${AWS::StackName}\"', 'Sum', 300)"}]]}},
            {"type": "metric", "width": 12, "height": 6, "properties": {
              "title": "429s, by plan", "region": "${AWS::Region}",
              "stat": "Sum", "period": 300,
              "metrics": [
                [{"id": "denied", "label": "${!PROP('Dim.plan')}", "expression": "SEARCH('{tierline,plan,service} MetricName=\"Denied\" service=\"${AWS::StackName}\"', 'Sum', 300)"}],
                [{"id": "shadow", "label": "${!PROP('Dim.plan')} (shadow)", "expression": "SEARCH('{tierline,plan,service} MetricName=\"WouldDeny\" service=\"${AWS::StackName}\"', 'Sum', 300)"}]]}},
            {"type": "log", "width": 8, "height": 6, "properties": {
              "title": "429s today (UTC)", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${DecisionLogs}' | stats sum(Denied) as refused, sum(WouldDeny) as only_in_shadow by bin(1d) as utc_day | sort utc_day desc | limit 1"}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Reasons for denial", "region": "${AWS::Region}",
              "stat": "Sum", "period": 300,
              "metrics": [
                ["tierline", "OverQuota", "service", "${AWS::StackName}"],
                ["tierline", "OverBurst", "service", "${AWS::StackName}"],
                ["tierline", "OverRate", "service", "${AWS::StackName}"],
                ["tierline", "Blocked", "service", "${AWS::StackName}"],
                ["tierline", "AmbiguousPath", "service", "${AWS::StackName}"]]}},
            {"type": "log", "width": 8, "height": 6, "properties": {
              "title": "Most denied callers", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${DecisionLogs}' | filter message = 'denied' | stats count(*) as denials by caller, reason | sort denials desc | limit 10"}},
            {"type": "log", "width": 12, "height": 6, "properties": {
              "title": "Spread of use: callers by share of their limit", "region": "${AWS::Region}", "view": "bar",
              "query": "SOURCE '${MetricsRollupLogs}' | filter message = 'plan' | stats latest(under_10) as under_10_percent, latest(from_10) as from_10_to_50_percent, latest(from_50) as from_50_percent by plan"}},
            {"type": "log", "width": 12, "height": 6, "properties": {
              "title": "Plans: the day or the month so far", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${MetricsRollupLogs}' | filter message = 'plan' | stats latest(callers) as active, latest(requests) as allowed, latest(used) as units, latest(at_limit) as at_their_limit, latest(organisations) as orgs, latest(seats) as seats_in_use, latest(own_limits) as with_own_limit, latest(blocked) as now_blocked by day, plan, period | sort day desc"}},
            {"type": "log", "width": 12, "height": 6, "properties": {
              "title": "Named quotas: the day or the month so far", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${MetricsRollupLogs}' | filter message = 'named quota' | stats latest(callers) as active, latest(used) as units, latest(at_limit) as at_their_limit by day, quota_name, plan, period | sort day desc"}},
            {"type": "log", "width": 12, "height": 6, "properties": {
              "title": "Credits", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${MetricsRollupLogs}' | filter message = 'credits' | stats latest(accounts) as holders, latest(balance) as unspent, latest(spent) as spent_to_date, latest(debt) as owed by quota_name"}},
            {"type": "log", "width": 12, "height": 6, "properties": {
              "title": "Top addresses: the day or the month so far", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${MetricsRollupLogs}' | filter message = 'top address' | stats latest(used) as units, latest(order) as ranking by day, caller, period | sort ranking desc | limit 10 | display day, caller, period, units"}},
            {"type": "log", "width": 12, "height": 6, "properties": {
              "title": "Top accounts: the day or the month so far", "region": "${AWS::Region}", "view": "table",
              "query": "SOURCE '${MetricsRollupLogs}' | filter message = 'top user' | stats latest(used) as units, latest(caller_limit) as their_limit, latest(plan) as their_plan, latest(remark) as standing, latest(order) as ranking by day, caller, period | sort ranking desc | limit 10 | display day, caller, their_plan, period, units, their_limit, standing"}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Latency of a decision", "region": "${AWS::Region}",
              "period": 300,
              "metrics": [
                ["tierline", "Latency", "service", "${AWS::StackName}", {"stat": "p50", "label": "p50"}],
                ["tierline", "Latency", "service", "${AWS::StackName}", {"stat": "p99", "label": "p99"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Faults", "region": "${AWS::Region}",
              "stat": "Sum", "period": 300,
              "metrics": [
                ["tierline", "Degraded", "service", "${AWS::StackName}"],
                ["tierline", "SettlementFailures", "service", "${AWS::StackName}"],
                ["tierline", "Unauthorized", "service", "${AWS::StackName}"],
                ["AWS/Lambda", "Errors", "FunctionName", "${Decider}", {"label": "${ErrorsLabel}"}],
                ["AWS/Lambda", "Throttles", "FunctionName", "${Decider}", {"label": "${ThrottlesLabel}"}],
                ["AWS/Lambda", "Errors", "FunctionName", "${MetricsRollup}", {"label": "Rollup errors"}]]}},
            {"type": "metric", "width": 8, "height": 6, "properties": {
              "title": "Payments", "region": "${AWS::Region}",
              "stat": "Sum", "period": 300,
              "metrics": [
                ["tierline", "Upgrades", "service", "${AWS::StackName}"],
                ["tierline", "WebhookFailures", "service", "${AWS::StackName}"],
                ["tierline", "SyncDifferences", "service", "${AWS::StackName}"],
                ["tierline", "WebhooksRefused", "service", "${AWS::StackName}"]]}},
            {"type": "metric", "width": 24, "height": 6, "properties": {
              "title": "Requests with keys, from organisations and on credits", "region": "${AWS::Region}",
              "stat": "Sum", "period": 300,
              "metrics": [
                ["tierline", "WithKey", "service", "${AWS::StackName}"],
                ["tierline", "FromOrg", "service", "${AWS::StackName}"],
                ["tierline", "OnCredits", "service", "${AWS::StackName}"]]}}
          ]}
        - SyncAlarms: !If [HasDailySync, !Sub '"${SyncDifferenceAlarm.Arn}", "${SyncFailureAlarm.Arn}", ', ""]
          # <dashboard-subjects>
          Decider: !Ref Authorizer
          DecisionLogs: !Ref AuthorizerLogs
          CrashAlarm: !GetAtt AuthorizerCrashAlarm.Arn
          ThrottleAlarm: !GetAtt AuthorizerThrottleAlarm.Arn
          ErrorsLabel: Authorizer errors, 401s included
          ThrottlesLabel: Authorizer throttles
          # </dashboard-subjects>

Outputs:
  ApiUrl:
    Description: Give this to `tierline smoke`.
    # <api-url>
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/prod
    # </api-url>
  Store:
    Description: TIERLINE_STORE, for the commands.
    Value: !Sub dynamodb://${Table}
  JwtSecretArn:
    Description: TIERLINE_JWT_SECRET_ARN, for `tierline token` and for your sign-in code.
    Value: !If [MakesJwtSecret, !Ref JwtSecret, !Ref JwtSecretArn]
  # <rest-only>
  AuthorizerArn:
    Description: For a REST API that is defined elsewhere.
    Value: !GetAtt Authorizer.Arn
  # </rest-only>
  SettlePolicyArn:
    Description: For the role of a backend in another stack that calls tierline.apigw.settle.
    Value: !Ref SettlePolicy
  AccountsPolicyArn:
    Description: For the role of a backend in another stack that calls limiter.spend or limiter.accounts.
    Value: !Ref AccountsPolicy
  DashboardUrl:
    Description: Requests, 429s, top callers, latency and faults.
    Value: !Sub https://console.aws.amazon.com/cloudwatch/home?region=${AWS::Region}#dashboards:name=${Dashboard}
  AlarmTopicArn:
    Description: Subscribe a chat or a pager to this.
    Value: !Ref AlarmTopic
