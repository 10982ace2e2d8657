# A fleet that reaches nothing outside its site. On a machine that has the internet:
#
#   fleet charts vendor    # writes charts/ and fleet.lock
#   fleet images           # lists what to copy into the mirror
#
# Then carry this directory and the fleet binary inside.
apiVersion: fleet/v1
name: air-gapped

imageRegistry: registry.example.com

addons:
  coredns:
    helmOptions: {version: 1.46.2}
    service: {clusterIP: 10.96.0.10}
    upstreams: [10.0.0.2, 10.0.0.3]
  certManager:
    helmOptions: {version: v1.21.1}
    # There is no Let's Encrypt here, so the site's own authority signs.
    clusterIssuers:
      site:
        ca: {secretName: site-ca}
    issuerSecrets:
      site-ca:
        tls.crt: {$file: /etc/site-ca/tls.crt}
        tls.key: {$file: /etc/site-ca/tls.key}

clusters:
  - {name: plant-1, context: plant-1}
  - {name: plant-2, context: plant-2}
