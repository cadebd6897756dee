# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: npamp
protocol: genetlink
uapi-header: linux/npamp_netlink.h

doc: |
  Configuration and inspection of AF_NPAMP in one network namespace. Every
  command needs CAP_NET_ADMIN in the initial user namespace. A refusal carries
  an extended ack. Classes, effects and reasons are the enums of linux/npamp.h.

definitions:
  -
    name: exchange-state
    type: enum
    entries:
      - name: unread
        doc: No recv has returned the request, and TCP has not been given it.
      - name: waiting
        doc: The responder has it and has not answered.
      - name: streaming
        doc: Events are passing.
      - name: resuming
        doc: A replay has been asked for and has not begun.
      - name: cancelling
        doc: A remote producer has yet to acknowledge a cancel.
      - name: abandoned
        doc: It has had its outcome, and a remote responder has yet to end it.
  -
    name: outcome
    type: enum
    entries:
      - name: ok
        doc: It was answered, its stream ended well, or it needed no answer.
      - name: error
        doc: The responder answered with its protocol's own error.
      - name: failed
        doc: It ended with a transport error, such as a deadline or a close.
      - name: cancelled
        doc: The requester cancelled it.

attribute-sets:
  -
    name: agreement
    attributes:
      -
        name: name
        type: string
        doc: Up to 31 letters, digits and "._-:/".
      -
        name: id
        type: u16
        doc: The protocol_id.
      -
        name: class
        type: u8
        doc: enum npamp_class; optional for the names nlip, lmos and mcp.
      -
        name: peer
        type: string
        multi-attr: true
        doc: If there are any, it is for no other remote peer. Up to 64.
  -
    name: socket
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        type: u64
        doc: Never reused in the namespace.
      -
        name: inode
        type: u64
        doc: As in /proc/PID/fd; absent until the socket is accepted.
      -
        name: uid
        type: u32
      -
        name: pid
        type: u32
        doc: The caller of bind, connect, accept or socketpair, in the initial pid namespace.
      -
        name: state
        type: u8
        doc: TCP_CLOSE, TCP_LISTEN, TCP_SYN_SENT, TCP_ESTABLISHED, or TCP_CLOSE_WAIT once the peer has gone.
      -
        name: local
        type: binary
        doc: struct sockaddr_npamp.
      -
        name: remote
        type: binary
        doc: struct sockaddr_npamp.
      -
        name: peer-id
        type: u64
        doc: The id of the other end, if it is on this host.
      -
        name: record-mode
        type: flag
      -
        name: draining
        type: flag
      -
        name: max-effect
        type: u8
      -
        name: protocol
        type: string
        multi-attr: true
      -
        name: requests-out
        type: u32
        doc: Open exchanges that this end requested.
      -
        name: requests-in
        type: u32
      -
        name: recv-queue
        type: u32
        doc: Messages waiting to be read; for a listener, connections.
      -
        name: send-queue
        type: u32
        doc: Octets charged against SO_SNDBUF.
      -
        name: peer
        type: string
        doc: The name of the other host in the peer list.
      -
        name: send-epoch
        type: u64
        doc: Key updates on the Bridge channel under the present root.
      -
        name: recv-epoch
        type: u64
      -
        name: cgroup
        type: string
        doc: The path that rules match.
      -
        name: generation
        type: u8
        doc: Between hosts, the last digit of the ALPN identifier.
      -
        name: send-ratchet
        type: u64
        doc: How often the sending root has advanced, by a step or a REKEM.
      -
        name: recv-ratchet
        type: u64
  -
    name: refusals
    attributes:
      -
        name: pad
        type: pad
      -
        name: reason
        type: u16
      -
        name: count
        type: u64
  -
    name: stats
    attributes:
      -
        name: pad
        type: pad
      -
        name: refusals
        type: nest
        nested-attributes: refusals
        multi-attr: true
        doc: One for each reason that has occurred.
      -
        name: sockets
        type: u64
        doc: This and the next three count objects that exist now.
      -
        name: associations
        type: u64
      -
        name: exchanges
        type: u64
      -
        name: buffers
        type: u64
      -
        name: requests
        type: u64
        doc: This and the rest count from the namespace's creation.
      -
        name: responses
        type: u64
      -
        name: notifications
        type: u64
      -
        name: errors
        type: u64
      -
        name: events
        type: u64
      -
        name: ends
        type: u64
      -
        name: cancels
        type: u64
      -
        name: resumes
        type: u64
      -
        name: payload-bytes
        type: u64
      -
        name: deadlines
        type: u64
      -
        name: aborts
        type: u64
        doc: Exchanges that the kernel ended, deadlines included.
      -
        name: discards
        type: u64
        doc: Messages dropped because they were cancelled, withdrawn, replayed or matched nothing.
      -
        name: frames-dropped
        type: u64
        doc: Frames of a channel or type that is not carried, and on n-pamp/3 those that did not open.
      -
        name: handshakes
        type: u64
      -
        name: handshake-failures
        type: u64
      -
        name: key-updates
        type: u64
        doc: This and the next two count both directions.
      -
        name: ratchet-steps
        type: u64
      -
        name: rekems
        type: u64
  -
    name: prefix
    attributes:
      -
        name: address
        type: binary
        doc: 4 octets for IPv4, 16 for IPv6.
      -
        name: length
        type: u8
  -
    name: peer
    attributes:
      -
        name: name
        type: string
      -
        name: key
        type: binary
        multi-attr: true
        doc: An Ed25519 public key, 32 octets. No two peers share one.
      -
        name: prefix
        type: nest
        nested-attributes: prefix
        multi-attr: true
        doc: Where this host may connect to the peer. Its own connections may come from anywhere.
      -
        name: generation
        type: u8
        doc: 2 or 3; new associations with the peer must speak it.
      -
        name: flow-control
        type: flag
        doc: On n-pamp/3, use FLOW_UPDATE without waiting for the peer to send one.
  -
    name: peers
    attributes:
      -
        name: peer
        type: nest
        nested-attributes: peer
        multi-attr: true
  -
    name: handshake
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        type: u64
      -
        name: fd
        type: u32
        doc: The connected TCP socket, now a descriptor of the caller.
      -
        name: server
        type: flag
        doc: This host accepted the connection.
      -
        name: key
        type: binary
        doc: The public key that the other host has proved, 32 octets.
      -
        name: reason
        type: u16
        doc: enum npamp_reason; present only if the handshake failed.
      -
        name: master
        type: binary
        doc: The master secret, 32 octets.
      -
        name: input
        type: binary
        doc: TLS plaintext that the daemon read beyond the last handshake frame.
      -
        name: generation
        type: u8
        doc: In handshake-accept, the one pinned for that address. In handshake-verify, the one agreed.
      -
        name: tls-tx-secret
        type: binary
        doc: This host's current application traffic secret of TLS_AES_128_GCM_SHA256, 32 octets.
      -
        name: tls-rx-secret
        type: binary
        doc: The other host's.
      -
        name: tls-tx-seq
        type: u64
        doc: How many records have been sent under tls-tx-secret.
      -
        name: tls-rx-seq
        type: u64
        doc: How many have been read under tls-rx-secret. No octet of the next has left TCP.
      -
        name: tls-update-owed
        type: flag
        doc: The other host has asked for a KeyUpdate, which has not been sent yet.
  -
    name: kem
    doc: Values of X25519MLKEM768.
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        type: u64
      -
        name: share
        type: binary
        doc: 1216 octets.
      -
        name: ciphertext
        type: binary
        doc: 1120 octets.
      -
        name: private-key
        type: binary
        doc: 2432 octets, which only the daemon reads.
      -
        name: secret
        type: binary
        doc: 64 octets.
  -
    name: rekey
    attributes:
      -
        name: pad
        type: pad
      -
        name: socket
        type: u64
      -
        name: peer
        type: string
      -
        name: count
        type: u32
  -
    name: rule
    attributes:
      -
        name: position
        type: u32
        doc: From 1. In rule-new, where to insert it; absent means last.
      -
        name: uid
        type: u32
        doc: Of a local sender. An absent match attribute matches anything.
      -
        name: cgroup
        type: string
        doc: An absolute cgroup2 path of up to 1023 octets, and its subtree. It need not exist.
      -
        name: peer
        type: string
        doc: A remote sender. It excludes uid and cgroup.
      -
        name: service
        type: binary
        doc: struct sockaddr_npamp of the receiver. A zero IP address or port matches any.
      -
        name: protocol
        type: string
        doc: The name of an agreement, which need not exist.
      -
        name: method
        type: string
        doc: On HTTP carriage, without the target.
      -
        name: max-effect
        type: u8
        doc: A rule has this or deny, unless it has only a rate.
      -
        name: deny
        type: flag
      -
        name: trust-labels
        type: flag
        doc: With max-effect; a claim counts as what it says.
      -
        name: target
        type: string
        doc: A name, or an HTTP path and all below it. Up to 255 octets.
      -
        name: rate-count
        type: u32
        doc: With rate-seconds, a budget of 1 to 1000000 messages. A rule may have it alone.
      -
        name: rate-seconds
        type: u32
        doc: The time in which the budget refills, from 1 to 86400.
      -
        name: listen
        type: flag
        doc: With deny; the uid or cgroup may offer no service.
      -
        name: sandbox
        type: flag
        doc: In a refusal or a call; the rule is in the namespace that netns names.
  -
    name: reservation
    attributes:
      -
        name: service
        type: string
        doc: The name, without its "@".
      -
        name: uid
        type: u32
  -
    name: agreement-entry
    subset-of: agreement
    attributes:
      - name: name
      - name: id
      - name: class
      - name: peer
  -
    name: rule-entry
    subset-of: rule
    attributes:
      - name: position
      - name: uid
      - name: cgroup
      - name: peer
      - name: service
      - name: protocol
      - name: method
      - name: max-effect
      - name: deny
      - name: trust-labels
      - name: target
      - name: rate-count
      - name: rate-seconds
      - name: listen
      - name: sandbox
  -
    name: reservation-entry
    subset-of: reservation
    attributes:
      - name: service
      - name: uid
  -
    name: exposure
    attributes:
      -
        name: service
        type: string
        doc: The name, without its "@".
      -
        name: uid
        type: u32
        doc: The user whose service it is. By default, whoever has reserved or holds the name.
      -
        name: host-fd
        type: u32
        doc: A descriptor of the network namespace in which the service listens.
      -
        name: host
        type: u32
        doc: The inode number of that namespace.
  -
    name: exposure-entry
    subset-of: exposure
    attributes:
      - name: service
      - name: uid
  -
    name: config
    attributes:
      -
        name: agreement
        type: nest
        nested-attributes: agreement-entry
        multi-attr: true
      -
        name: rule
        type: nest
        nested-attributes: rule-entry
        multi-attr: true
        doc: In order, without positions.
      -
        name: reservation
        type: nest
        nested-attributes: reservation-entry
        multi-attr: true
      -
        name: check
        type: flag
        doc: Validate, and change nothing.
      -
        name: exposure
        type: nest
        nested-attributes: exposure-entry
        multi-attr: true
      -
        name: host-fd
        type: u32
        doc: As for exposure-new. Without it the exposures stay as they are.
  -
    name: exchange
    attributes:
      -
        name: pad
        type: pad
      -
        name: socket
        type: u64
        doc: The requester's, or the responder's if the requester is remote.
      -
        name: uid
        type: u32
        doc: Of that socket.
      -
        name: pid
        type: u32
      -
        name: incoming
        type: flag
        doc: The requester is remote.
      -
        name: peer
        type: string
      -
        name: peer-socket
        type: u64
        doc: The responder, if both are on this host.
      -
        name: service
        type: binary
        doc: struct sockaddr_npamp of the responder.
      -
        name: id
        type: binary
        doc: The correlation id.
      -
        name: protocol
        type: string
      -
        name: method
        type: binary
        doc: The opener's, on stream carriage only.
      -
        name: effect
        type: u8
      -
        name: state
        type: u8
        doc: enum npamp_exchange_state.
      -
        name: age-ms
        type: u64
      -
        name: deadline-ms
        type: u64
        doc: The time left, if it has one.
      -
        name: event-id
        type: u64
        doc: The responder's last.
      -
        name: requester-event-id
        type: u64
        doc: Present if the requester has a stream.
      -
        name: netns
        type: u32
        doc: The inode number of a sandboxed sender's network namespace.
  -
    name: refusal
    attributes:
      -
        name: pad
        type: pad
      -
        name: serial
        type: u64
      -
        name: time
        type: u64
        doc: Of the latest occurrence, in nanoseconds since 1970.
      -
        name: count
        type: u64
        doc: Repeats are counted in one entry.
      -
        name: reason
        type: u16
      -
        name: socket
        type: u64
      -
        name: uid
        type: u32
        doc: This and the next two describe a local sender.
      -
        name: pid
        type: u32
      -
        name: cgroup
        type: string
        doc: Cut to 255 octets.
      -
        name: peer
        type: string
        doc: A remote sender, if its key was known.
      -
        name: source
        type: binary
        doc: struct sockaddr_npamp of a remote sender.
      -
        name: service
        type: binary
        doc: struct sockaddr_npamp of the receiver.
      -
        name: kind
        type: u8
        doc: enum npamp_kind; absent for a refused bind or connection.
      -
        name: protocol
        type: string
      -
        name: method
        type: binary
        doc: Up to any "?", since a query can hold a secret.
      -
        name: label
        type: u8
      -
        name: effect
        type: u8
      -
        name: ceiling
        type: u8
        doc: The receiving socket's, if that refused it.
      -
        name: rule
        type: nest
        nested-attributes: rule-entry
        doc: The rule that refused it, with its position then.
      -
        name: target
        type: binary
        doc: The scope that was taken for the target, or an HTTP path without its query.
      -
        name: netns
        type: u32
        doc: The inode number of a sandboxed sender's network namespace.
      -
        name: reported
        type: flag
        doc: An application refused it, and told the kernel with NPAMP_REPORT.
  -
    name: status
    attributes:
      -
        name: daemon
        type: flag
        doc: npampd is attached.
      -
        name: peer-keys
        type: u32
        doc: Keys in the peer list.
  -
    name: monitor
    attributes:
      -
        name: calls
        type: flag
        doc: Send call-done too.
  -
    name: call
    attributes:
      -
        name: pad
        type: pad
      -
        name: time
        type: u64
        doc: When it finished, in nanoseconds since 1970.
      -
        name: uid
        type: u32
        doc: This and the next two describe a local sender.
      -
        name: pid
        type: u32
      -
        name: cgroup
        type: string
        doc: Cut to 255 octets.
      -
        name: peer
        type: string
        doc: A remote sender.
      -
        name: netns
        type: u32
        doc: The inode number of a sandboxed sender's network namespace.
      -
        name: service
        type: binary
        doc: struct sockaddr_npamp of the receiver.
      -
        name: kind
        type: u8
        doc: enum npamp_kind of what began it. A requester's event or end is a call of its own.
      -
        name: protocol
        type: string
      -
        name: method
        type: binary
        doc: On HTTP carriage, without the target.
      -
        name: target
        type: binary
        doc: As in a refusal.
      -
        name: effect
        type: u8
        doc: The greater of the label and the effect in the catalog.
      -
        name: rule
        type: nest
        nested-attributes: rule-entry
        doc: The rule that allowed it, if any did.
      -
        name: outcome
        type: u8
        doc: enum npamp_outcome.
      -
        name: error
        type: u8
        doc: enum npamp_error, if it failed.
      -
        name: reason
        type: u16
        doc: enum npamp_reason, if the kernel ended it.
      -
        name: duration-ns
        type: u64
      -
        name: request-bytes
        type: u64
        doc: Octets of payload from the requester.
      -
        name: response-bytes
        type: u64
        doc: Octets of payload to it.
      -
        name: unverified
        type: flag
        doc: No rule and no catalog has the target, so the receiver did not check it.
  -
    name: bucket
    attributes:
      -
        name: pad
        type: pad
      -
        name: bound-ns
        type: u64
        doc: Absent in the last bucket, which has no bound.
      -
        name: count
        type: u64
        doc: Exchanges that took no longer. Each bucket includes those before it.
  -
    name: service
    attributes:
      -
        name: pad
        type: pad
      -
        name: socket
        type: u64
        doc: The listener. The counts begin when it first listens.
      -
        name: address
        type: binary
        doc: struct sockaddr_npamp.
      -
        name: ok
        type: u64
        doc: This and the next three count finished exchanges by outcome.
      -
        name: error
        type: u64
      -
        name: failed
        type: u64
      -
        name: cancelled
        type: u64
      -
        name: refused
        type: u64
        doc: Messages to it that were refused.
      -
        name: duration-ns
        type: u64
        doc: The sum over the finished exchanges.
      -
        name: bucket
        type: nest
        nested-attributes: bucket
        multi-attr: true
  -
    name: target
    attributes:
      -
        name: service
        type: binary
        doc: struct sockaddr_npamp of the listener.
      -
        name: protocol
        type: string
      -
        name: name
        type: binary
      -
        name: kind
        type: u8
        doc: enum npamp_target_kind.
      -
        name: effect
        type: u8

operations:
  list:
    -
      name: agreement-new
      doc: Bind a name and a protocol_id to a class.
      attribute-set: agreement
      flags: [ admin-perm ]
      do:
        request:
          attributes: &agreement
            - name
            - id
            - class
            - peer
    -
      name: agreement-del
      doc: Delete an agreement, and end its open exchanges with an error.
      attribute-set: agreement
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - name
    -
      name: agreement-get
      doc: List the agreements in order of id.
      attribute-set: agreement
      flags: [ admin-perm ]
      dump:
        reply:
          attributes: *agreement
    -
      name: socket-get
      doc: List the sockets in order of id.
      attribute-set: socket
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - id
            - inode
            - uid
            - pid
            - state
            - local
            - remote
            - peer-id
            - record-mode
            - draining
            - max-effect
            - protocol
            - requests-out
            - requests-in
            - recv-queue
            - send-queue
            - peer
            - send-epoch
            - recv-epoch
            - cgroup
            - generation
            - send-ratchet
            - recv-ratchet
    -
      name: stats-get
      doc: Read the counters.
      attribute-set: stats
      flags: [ admin-perm ]
      do:
        reply:
          attributes:
            - refusals
            - sockets
            - associations
            - exchanges
            - buffers
            - requests
            - responses
            - notifications
            - errors
            - events
            - ends
            - cancels
            - resumes
            - payload-bytes
            - deadlines
            - aborts
            - discards
            - frames-dropped
            - handshakes
            - handshake-failures
            - key-updates
            - ratchet-steps
            - rekems
    -
      name: peers-set
      doc: Replace the peer list. An association whose key has left its peer ends.
      attribute-set: peers
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - peer
    -
      name: daemon-attach
      doc: |
        Make this netlink socket the namespace's handshake daemon until it
        closes, which fails the handshakes in progress. EBUSY if there is one.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        request:
          attributes: []
    -
      name: handshake-ready
      doc: Sent to the attached socket when handshake-accept or kem-get has work.
      attribute-set: handshake
      event:
        attributes: []
    -
      name: handshake-accept
      doc: Take the oldest connection that awaits a handshake, or get EAGAIN.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        reply:
          attributes:
            - id
            - fd
            - server
            - generation
    -
      name: handshake-verify
      doc: |
        Ask whether the owner of a key is acceptable on this connection.
        EKEYREJECTED fails the handshake, and so completes it.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - id
            - key
            - generation
    -
      name: handshake-done
      doc: |
        Complete a handshake: with a reason, or after handshake-verify with the
        master secret and the state of TLS. ENOENT if the kernel has given it
        up, in which case it has also shut the TCP socket down.
      attribute-set: handshake
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - id
            - reason
            - master
            - input
            - tls-tx-secret
            - tls-rx-secret
            - tls-tx-seq
            - tls-rx-seq
            - tls-update-owed
    -
      name: rule-new
      doc: Add a rule. The first that matches decides, and open sockets obey at once.
      attribute-set: rule
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - position
            - uid
            - cgroup
            - peer
            - service
            - protocol
            - method
            - max-effect
            - deny
            - trust-labels
            - target
            - rate-count
            - rate-seconds
            - listen
    -
      name: rule-del
      doc: Delete the rule at a position.
      attribute-set: rule
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - position
    -
      name: rule-get
      doc: List the rules in order.
      attribute-set: rule
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - position
            - uid
            - cgroup
            - peer
            - service
            - protocol
            - method
            - max-effect
            - deny
            - trust-labels
            - target
            - rate-count
            - rate-seconds
            - listen
    -
      name: rule-check
      doc: |
        Give the rule that would decide such a message; no attributes if none would.
        The sender is a peer, or a uid with a cgroup ("/" if absent).  max-effect is the
        effect that the message counts as; by default, the floor of its method.
      attribute-set: rule
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - uid
            - cgroup
            - peer
            - service
            - protocol
            - method
            - target
            - listen
            - max-effect
        reply:
          attributes:
            - position
            - uid
            - cgroup
            - peer
            - service
            - protocol
            - method
            - max-effect
            - deny
            - trust-labels
            - target
            - rate-count
            - rate-seconds
            - listen
    -
      name: reservation-new
      doc: Keep a service name for one uid. Another user's socket loses the name.
      attribute-set: reservation
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - service
            - uid
    -
      name: reservation-del
      doc: Free a service name.
      attribute-set: reservation
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - service
    -
      name: reservation-get
      doc: List the reservations in order of name.
      attribute-set: reservation
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - service
            - uid
    -
      name: config-set
      doc: |
        Replace all agreements, rules and reservations, or nothing. No message meets
        a mixture that lets more through than the old or the new would. An agreement
        that stays the same keeps its exchanges. An extended ack's offset lies within
        the entry at fault.
      attribute-set: config
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - agreement
            - rule
            - reservation
            - check
            - exposure
            - host-fd
    -
      name: exchange-get
      doc: List the open exchanges, each once.
      attribute-set: exchange
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - socket
            - uid
            - pid
            - incoming
            - peer
            - peer-socket
            - service
            - id
            - protocol
            - method
            - effect
            - state
            - age-ms
            - deadline-ms
            - event-id
            - requester-event-id
            - netns
    -
      name: refusal-get
      doc: List the latest 512 refusals, oldest first.
      attribute-set: refusal
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - serial
            - time
            - count
            - reason
            - socket
            - uid
            - pid
            - cgroup
            - peer
            - source
            - service
            - kind
            - protocol
            - method
            - label
            - effect
            - ceiling
            - rule
            - target
            - netns
            - reported
    -
      name: status-get
      doc: What connections between hosts depend on.
      attribute-set: status
      flags: [ admin-perm ]
      do:
        reply:
          attributes:
            - daemon
            - peer-keys
    -
      name: monitor-attach
      doc: |
        Send the events below to this netlink socket until it closes; up to 16 can.
        A multicast group could not be kept from root in a container. An event's
        sequence number is one more than the last, unless some were lost.
      attribute-set: monitor
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - calls
    -
      name: refused
      doc: A refusal, each time that it occurs.
      attribute-set: refusal
      event:
        attributes:
          - serial
          - time
          - count
          - reason
          - socket
          - uid
          - pid
          - cgroup
          - peer
          - source
          - service
          - kind
          - protocol
          - method
          - label
          - effect
          - ceiling
          - rule
          - target
          - netns
          - reported
    -
      name: socket-opened
      doc: A socket is connected.
      attribute-set: socket
      event:
        attributes:
          - id
          - uid
          - pid
          - local
          - remote
          - peer-id
          - peer
          - protocol
    -
      name: socket-closed
      doc: A connected socket is closed.
      attribute-set: socket
      event:
        attributes:
          - id
          - uid
          - pid
          - local
          - remote
          - peer-id
          - peer
          - protocol
    -
      name: config-changed
      doc: Agreements, rules, reservations or peers have changed.
      attribute-set: config
      event:
        attributes: []
    -
      name: kem-get
      doc: |
        Give the oldest key exchange that a ratchet awaits, or EAGAIN. With no
        value, make a key; with a share, encapsulate; with a ciphertext and a
        private key, decapsulate. The job stays until kem-done names it.
      attribute-set: kem
      flags: [ admin-perm ]
      do:
        reply:
          attributes:
            - id
            - share
            - ciphertext
            - private-key
    -
      name: kem-done
      doc: |
        Give a job's result: a share and a private key, a ciphertext and a secret,
        or a secret. With less, the association ends. ENOENT if it has already.
      attribute-set: kem
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - id
            - share
            - ciphertext
            - private-key
            - secret
    -
      name: rekey
      doc: Start a round of the ratchet on each association between hosts that matches.
      attribute-set: rekey
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - socket
            - peer
        reply:
          attributes:
            - count
    -
      name: exposure-new
      doc: |
        Let this namespace reach a service of another, its host. A namespace has one
        host, which has none itself. The exposure ends with this namespace.
      attribute-set: exposure
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - service
            - uid
            - host-fd
    -
      name: exposure-del
      doc: |
        Take an exposure away, and end the associations that were made through it.
      attribute-set: exposure
      flags: [ admin-perm ]
      do:
        request:
          attributes:
            - service
    -
      name: exposure-get
      doc: |
        List the exposures in order of name.
      attribute-set: exposure
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - service
            - uid
            - host
    -
      name: call-done
      doc: |
        A call that began while a monitor asked for calls has finished.
      attribute-set: call
      event:
        attributes:
          - time
          - uid
          - pid
          - cgroup
          - peer
          - netns
          - service
          - kind
          - protocol
          - method
          - target
          - effect
          - rule
          - outcome
          - error
          - reason
          - duration-ns
          - request-bytes
          - response-bytes
          - unverified
    -
      name: service-get
      doc: |
        List the counts of each listening socket.
      attribute-set: service
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - socket
            - address
            - ok
            - error
            - failed
            - cancelled
            - refused
            - duration-ns
            - bucket
    -
      name: catalog-get
      doc: |
        List each target in the catalog of each listening socket.
      attribute-set: target
      flags: [ admin-perm ]
      dump:
        reply:
          attributes:
            - service
            - protocol
            - name
            - kind
            - effect
