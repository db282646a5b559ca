extends: [../linger5.yaml, ../base/generalist.yaml]
