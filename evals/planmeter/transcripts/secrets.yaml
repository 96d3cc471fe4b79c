# Kingfisher's own rules know providers' formats. These add secrets that only their surroundings give away.
rules:
  - id: planmeter.quoted-secret
    name: A quoted value of a name such as password or api_key
    pattern: |-
      (?i)(?:password|passwd|passphrase|(?:\b|_)(?:pwd|pass)|secret|[_a-z]token|\btoken|(?:api|secret|access|private)[_-]?key)(?:\\?["']\]?|:[ ]str(?:ing)?)?[ \t]{0,4}(?::|=|:=|=>)[ \t]{0,4}\\?["']((?:[^\s"'$<{\[\\]|\$\d)[^\s"']{4,}[^\s"'\\])\\?["']
    min_entropy: 2.0
    confidence: low
  - id: planmeter.variable-secret
    name: An environment variable such as DB_PASSWORD, or its default
    pattern: |-
      (?:PASSWORD|PASSWD|_PASS|_PWD|SECRET|TOKEN|_KEY)(?:=|:-)([^\s"'`$<{\[(\\][^\s"'`\\}]{5,})
    min_entropy: 2.0
    confidence: low
  - id: planmeter.phrase-secret
    name: A quoted password with spaces in it, or one in SQL or XML
    pattern: |-
      (?:(?:PASSWORD|PASSPHRASE|SECRET)=["']|(?i:\bpassword|identified[ ]by)[ ]'|(?i:<(?:password|secret|token|api_?key)>))([^\s"'$<{\[+][^\r\n"'<]{4,200}[^\s"'<\\])\\?["'<]
    min_entropy: 2.0
    confidence: low
  - id: planmeter.setting-secret
    name: A variable's unquoted value at the end of a line, as in Compose, Kubernetes or a Dockerfile
    pattern: |-
      (?:(?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)(?::[ ]|\r?\n[^A-Za-z]+value:[ ]["']?)|\bENV[ ]\w{0,60}(?:PASSWORD|SECRET|TOKEN|_KEY)[ ])([^\s"'`$<{\[(\\][^\s"'`\\]{4,}[^\s"'`\\,;)\]])["']?\r?\n
    min_entropy: 2.0
    confidence: low
  - id: planmeter.word-secret
    name: An unquoted password of small letters, which is too long for a variable's name
    pattern: |-
      (?i:password|passphrase)(?::[ ]|=)([a-z]{16,})[\s"']
    min_entropy: 2.5
    confidence: low
  - id: planmeter.bare-secret
    name: An unquoted value with a digit in it, as in YAML, INI, a query, a connection string or a sentence
    pattern: |-
      (?i)(?:(?:password|passwd|;pwd|secret|token|(?:api|secret|access)[_-]?key)[ \t]?[:=]|\bpassword(?:[ ]is)?[ ]|[?&](?:sig|signature|key)=|"auth":[ ]?")[ \t]{0,4}([\w+/=!@#%^*~-][\w+/=!@#%^*~.$-]{6,}[\w+/=!@#%^*~-])(?:[\s"'`&,;]|\.\s|$)
    pattern_requirements: {min_digits: 1}
    min_entropy: 2.5
    confidence: low
  - id: planmeter.option-secret
    name: A password on a command line
    pattern: |-
      (?:--(?:password|(?:client-)?secret|token|api-key)[ =]|\bsshpass[ ]-p[ ]?|\b(?:mysql|mysqldump|mariadb)[ ][^\r\n|;&]{0,100}[ ]-p)["']?([^\s"'`$<{\[(\\-][^\s"'`\\]{5,})
    min_entropy: 2.0
    confidence: low
  - id: planmeter.authorization-secret
    name: The value of an Authorization header
    pattern: |-
      (?i)(?:\bbearer|authorization["']?:[ \t]?["']?(?:basic|token))[ \t]([\w.~+/=-]{16,})
    min_entropy: 3.0
    confidence: low
  - id: planmeter.cookie-secret
    name: The value of a Cookie header
    pattern: |-
      (?i)\bcookie["']?:[ \t]?["']?[\w.-]{1,64}=([^\s"'`$<{\[][^\r\n"'`]{15,})
    min_entropy: 3.0
    confidence: low
  - id: planmeter.address-secret
    name: A password in an address
    pattern: |-
      ://[\w.%+-]{0,64}:([^\s/"'$<{\[]{3,128})@[\w\[]
    min_entropy: 0.5
    confidence: low
  - id: planmeter.user-secret
    name: A token that stands for the user in an address
    pattern: |-
      ://([\w-]{20,128})@\w
    pattern_requirements: {min_digits: 1}
    min_entropy: 3.0
    confidence: low
  - id: planmeter.model-key
    name: A model provider's key in a form that has no rule of its own
    pattern: |-
      \b(sk-[\w-]{20,})
    pattern_requirements: {min_digits: 1}
    min_entropy: 3.0
    confidence: low
  - id: planmeter.cut-private-key
    name: A private key whose end was cut off
    pattern: |-
      PRIVATE KEY-----((?:[^A-Za-z/=]{1,16}[A-Za-z0-9+/=]{40,})+)
    min_entropy: 3.0
    confidence: low
