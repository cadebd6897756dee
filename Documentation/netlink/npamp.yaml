# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)

name: npamp
protocol: genetlink
uapi-header: linux/npamp_netlink.h

doc: |
  Configuration and inspection of AF_NPAMP in one network namespace. Every
  command needs CAP_NET_ADMIN in the initial user namespace. A refusal carries
  an extended ack. Classes, effects and reasons are the enums of linux/npamp.h.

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
        doc: enum npamp_class; optional for the names nlip and lmos.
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
        doc: The caller of listen, connect, accept or socketpair.
      -
        name: state
        type: u8
        doc: TCP_CLOSE, TCP_LISTEN, TCP_ESTABLISHED, or TCP_CLOSE_WAIT once the peer has gone.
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
        doc: Messages dropped because they were cancelled, withdrawn or replayed.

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
