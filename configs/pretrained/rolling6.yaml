extends: [../rolling6.yaml, ../base/pretrained.yaml]
