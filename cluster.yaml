# A CPU head with the MLflow server, and GPU spot workers that come and go with the jobs.
# Create the bucket and the roles once, as docs/clusters.md shows. Then, from this folder: ray up cluster.yaml
cluster_name: occray
auth_mode: token  # `ray up` makes ~/.ray/auth_token, and copies it to the nodes
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false  # no disk with faces stays behind
  # No security group is named, so Ray makes one that admits SSH and the cluster's own nodes.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m6i.2xlarge
      IamInstanceProfile: {Name: occray-head}
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:  # `prepare` builds a store here before it goes to S3
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 500, VolumeType: gp3, Encrypted: true}}
  gpu-spot:
    min_workers: 0
    max_workers: 4
    resources: {}
    node_config:
      InstanceType: g6.12xlarge  # 4 L4 GPUs, 48 vCPUs and local SSDs, where the store is cached
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: occray-worker}
      ImageId: *image
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}}

# Only the package: no faces, runs or credentials that may lie in this folder.
file_mounts:
  ~/occray/occray: ./occray
  ~/occray/deploy: ./deploy
  ~/occray/.python-version: ./.python-version
  ~/occray/pyproject.toml: ./pyproject.toml
  ~/occray/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

setup_commands:
  - bash ~/occray/deploy/install.sh
head_setup_commands: []
worker_setup_commands: []

# MLflow and the dashboard listen on loopback, and are reached through SSH.
head_start_ray_commands:
  - bash ~/occray/deploy/service.sh mlflow "MLflow is up" python ~/occray/deploy/serve_mlflow.py
  - >-
    bash ~/occray/deploy/service.sh ray "Ray runtime started"
    ray start --block --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - bash ~/occray/deploy/service.sh ray "Ray runtime started" ray start --block --address=$RAY_HEAD_IP:6379
